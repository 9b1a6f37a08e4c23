# Alerts show at http://127.0.0.1:9093. To be told of them, put your receiver's address in
# dashboards/secrets/receiver-url, which git ignores, or write other receivers here.
route:
  receiver: webhook
  group_by: [alertname, brand, kind]
  group_wait: 5s
  group_interval: 1m
  repeat_interval: 4h
  routes:
    # One incident, one alert. A shift lasts a day at most.
    - matchers: ['alertname="MoodwireShift"']
      repeat_interval: 48h

receivers:
  - name: webhook
    webhook_configs:
      - url_file: secrets/receiver-url
        send_resolved: true

inhibit_rules:
  - source_matchers: ['alertname="MoodwireLagging"']
    target_matchers: ['alertname="MoodwireSourceSilent"']
