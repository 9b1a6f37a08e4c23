# Alerts show at http://127.0.0.1:9093. To be told of them, give the receiver an address.
route:
  receiver: team
  group_by: [alertname, brand, kind]
  group_wait: 5s
  group_interval: 1m
  repeat_interval: 4h
  routes:
    # One incident, one alert. A shift lasts a day at most.
    - matchers: ['alertname="MoodwireShift"']
      repeat_interval: 48h

receivers:
  - name: team
    # webhook_configs:
    #   - url: https://example.com/your-hook

inhibit_rules:
  - source_matchers: ['alertname="MoodwireLagging"']
    target_matchers: ['alertname="MoodwireSourceSilent"']
