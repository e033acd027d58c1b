# Grafana fills in the variables from its own environment.
apiVersion: 1

datasources:
  - name: Slackline Postgres
    uid: slackline-postgres
    type: grafana-postgresql-datasource
    url: $SLACKLINE_POSTGRES_HOST # host:port
    user: $SLACKLINE_POSTGRES_USER # the read-only role
    secureJsonData:
      password: $SLACKLINE_POSTGRES_PASSWORD
    jsonData:
      database: $SLACKLINE_POSTGRES_DATABASE
      sslmode: $SLACKLINE_POSTGRES_SSLMODE # verify-full, or disable on loopback
      postgresVersion: 1500

  - name: Slackline Prometheus
    uid: slackline-prometheus
    type: prometheus
    access: proxy
    url: $SLACKLINE_PROMETHEUS_URL
    jsonData:
      timeInterval: 15s # scrape_interval in prometheus.yml
