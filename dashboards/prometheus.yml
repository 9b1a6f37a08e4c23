global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: moodwire
    dns_sd_configs: # compose answers with one address for each replica
      - names: [worker, gpu-labeler]
        type: A
        port: 8642
