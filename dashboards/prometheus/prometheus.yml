global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: slackline
    static_configs:
      # One entry for each `slackline serve`.
      - targets: ["127.0.0.1:7400"]
