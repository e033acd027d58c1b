global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

# Alerts reach nobody until an Alertmanager is named here.
# alerting:
#   alertmanagers:
#     - static_configs: [{ targets: ["HOST:9093"] }]

scrape_configs:
  - job_name: slackline
    static_configs:
      # One entry for each `slackline serve`, and for each `slackline ingest`, such as "127.0.0.1:7500".
      - targets: ["127.0.0.1:7400"]
