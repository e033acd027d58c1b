global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - /etc/prometheus/alerts.yml

# Alerts reach nobody until an Alertmanager is named here.
# alerting:
#   alertmanagers:
#     - static_configs: [{ targets: ["HOST:9093"] }]

scrape_configs:
  - job_name: slackline
    static_configs:
      - targets: ["server:7400"]
