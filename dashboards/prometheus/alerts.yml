# The Fleet page turns red at the same levels of starvation, lateness and lag.
groups:
  - name: slackline-players
    rules:
      # A player makes 62.5 commands a second. Under ten players, one bad link is no incident.
      - alert: SlacklineStarvationHigh
        expr: |
          sum by (platform) (rate(slackline_starved_commands_total[5m]))
            / (sum by (platform) (rate(slackline_commands_total[5m])) > 600) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of commands starve on {{ $labels.platform }}. The Latency page shows the blame."

      - alert: SlacklineBufferingHigh
        expr: |
          sum by (platform) (rate(slackline_buffering_seconds_total[5m]))
            / (sum by (platform) (rate(slackline_commands_total[5m])) > 600) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Input waits {{ $value | humanizeDuration }} on {{ $labels.platform }}. The Experiment page shows whether one arm does it."

  - name: slackline-servers
    rules:
      - alert: SlacklineServerDown
        expr: up{job="slackline"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: SlacklineTickStopped
        expr: rate(slackline_ticks_total[1m]) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} answers, but runs no ticks."

      - alert: SlacklineTicksLate
        expr: |
          histogram_quantile(0.99, sum by (instance, le) (rate(slackline_tick_lateness_seconds_bucket[5m]))) > 0.008
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Over 1% of ticks on {{ $labels.instance }} begin more than 8 ms late. Give it fewer players or more CPU."

  - name: slackline-pipeline
    rules:
      - alert: SlacklinePipelineBehind
        expr: slackline_pipeline_lag_seconds > 120
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Rows have waited on {{ $labels.instance }} for {{ $value | humanizeDuration }}. Check the database."

      - alert: SlacklineSpoolNearlyFull
        expr: slackline_pipeline_spool_bytes / slackline_pipeline_spool_limit_bytes > 0.8
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The spool on {{ $labels.instance }} is {{ $value | humanizePercentage }} full; past that, rows are dropped."

      - alert: SlacklineRowsDropped
        expr: sum by (instance, reason) (increase(slackline_pipeline_dropped_total[10m])) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} dropped rows ({{ $labels.reason }}), so figures miss some play."

  - name: slackline-database
    rules:
      # Every process on the database reports the whole fleet's jobs, so one alert stands for them all.
      - alert: SlacklineGuardrailsStopped
        expr: max by (name) (slackline_job_stopped{name=~"guardrails.*"}) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The job {{ $labels.name }} has stopped, so no harmful arm is paused. `slackline database status` says why."

      - alert: SlacklineUpkeepStopped
        expr: max by (name) (slackline_job_stopped{name!~"guardrails.*"}) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Upkeep has stopped ({{ $labels.name }}). `slackline database status` says why."
