apiVersion: 1

providers:
  - name: slackline
    folder: Slackline
    type: file
    options:
      # Copy or mount dashboards/grafana/dashboards here.
      path: /var/lib/grafana/dashboards/slackline
