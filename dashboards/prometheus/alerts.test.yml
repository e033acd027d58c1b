rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: consoles starve and buffer; PCs are fine; one player alone on a phone is no incident
    interval: 1m
    input_series:
      - { series: 'slackline_commands_total{platform="console"}', values: 0+100000x20 }
      - { series: 'slackline_starved_commands_total{platform="console",fate="extrapolated"}', values: 0+4000x20 }
      - { series: 'slackline_starved_commands_total{platform="console",fate="predicted"}', values: 0+4000x20 }
      - { series: 'slackline_buffering_seconds_total{platform="console"}', values: 0+12500x20 }
      - { series: 'slackline_commands_total{platform="pc"}', values: 0+100000x20 }
      - { series: 'slackline_starved_commands_total{platform="pc",fate="extrapolated"}', values: 0+4000x20 }
      - { series: 'slackline_buffering_seconds_total{platform="pc"}', values: 0+9000x20 }
      - { series: 'slackline_commands_total{platform="phone"}', values: 0+3750x20 }
      - { series: 'slackline_starved_commands_total{platform="phone",fate="predicted"}', values: 0+3000x20 }
      - { series: 'slackline_buffering_seconds_total{platform="phone"}', values: 0+1000x20 }
    alert_rule_test:
      - { eval_time: 4m, alertname: SlacklineStarvationHigh }
      - eval_time: 15m
        alertname: SlacklineStarvationHigh
        exp_alerts:
          - exp_labels: { severity: critical, platform: console }
            exp_annotations:
              summary: 8% of commands starve on console. The Latency page shows the blame.
      - { eval_time: 9m, alertname: SlacklineBufferingHigh }
      - eval_time: 20m
        alertname: SlacklineBufferingHigh
        exp_alerts:
          - exp_labels: { severity: warning, platform: console }
            exp_annotations:
              summary: Input waits 125ms on console. The Experiment page shows whether one arm does it.

  - name: one server restarts, one dies, one hangs
    interval: 15s
    input_series:
      - { series: 'up{job="slackline",instance="restarts"}', values: 1x8 0x3 1x30 }
      - { series: 'slackline_ticks_total{instance="restarts"}', values: 0+900x8 _x4 0+900x30 }
      - { series: 'up{job="slackline",instance="dies"}', values: 1x8 0x33 }
      - { series: 'up{job="another",instance="not-ours"}', values: 0x42 }
      - { series: 'slackline_ticks_total{instance="hangs"}', values: 0+900x8 7200x33 }
    alert_rule_test:
      - { eval_time: 3m, alertname: SlacklineServerDown }
      - eval_time: 6m
        alertname: SlacklineServerDown
        exp_alerts:
          - exp_labels: { severity: critical, job: slackline, instance: dies }
            exp_annotations: { summary: dies does not answer. }
      - eval_time: 6m
        alertname: SlacklineTickStopped
        exp_alerts:
          - exp_labels: { severity: critical, instance: hangs }
            exp_annotations: { summary: "hangs answers, but runs no ticks." }

  - name: 2% of one server's ticks are late, and 0.5% of another's
    interval: 1m
    input_series:
      - { series: 'slackline_tick_lateness_seconds_bucket{instance="busy",le="0.008"}', values: 0+980x15 }
      - { series: 'slackline_tick_lateness_seconds_bucket{instance="busy",le="0.016"}', values: 0+1000x15 }
      - { series: 'slackline_tick_lateness_seconds_bucket{instance="busy",le="+Inf"}', values: 0+1000x15 }
      - { series: 'slackline_tick_lateness_seconds_bucket{instance="calm",le="0.008"}', values: 0+995x15 }
      - { series: 'slackline_tick_lateness_seconds_bucket{instance="calm",le="0.016"}', values: 0+1000x15 }
      - { series: 'slackline_tick_lateness_seconds_bucket{instance="calm",le="+Inf"}', values: 0+1000x15 }
    alert_rule_test:
      - eval_time: 12m
        alertname: SlacklineTicksLate
        exp_alerts:
          - exp_labels: { severity: warning, instance: busy }
            exp_annotations:
              summary: Over 1% of ticks on busy begin more than 8 ms late. Give it fewer players or more CPU.

  - name: the database goes down; rows wait, the spool fills, rows are dropped, and all recovers
    interval: 1m
    input_series:
      - { series: 'slackline_pipeline_lag_seconds{instance="a"}', values: 0+60x25 0x20 }
      - { series: 'slackline_pipeline_spool_bytes{instance="a"}', values: 0+5x20 100x4 0x20 }
      - { series: 'slackline_pipeline_spool_limit_bytes{instance="a"}', values: 100x46 }
      - series: slackline_pipeline_dropped_total{instance="a",kind="window",reason="spool_full"}
        values: 0x20 600+600x4 3000x20
    alert_rule_test:
      - { eval_time: 5m, alertname: SlacklinePipelineBehind }
      - eval_time: 10m
        alertname: SlacklinePipelineBehind
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: Rows have waited on a for 10m 0s. Check the database. }
      - { eval_time: 16m, alertname: SlacklineSpoolNearlyFull }
      - eval_time: 19m
        alertname: SlacklineSpoolNearlyFull
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "The spool on a is 95% full; past that, rows are dropped." }
      - { eval_time: 19m, alertname: SlacklineRowsDropped }
      - eval_time: 22m
        alertname: SlacklineRowsDropped
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, reason: spool_full }
            exp_annotations: { summary: "a dropped rows (spool_full), so figures miss some play." }
      - { eval_time: 45m, alertname: SlacklinePipelineBehind }
      - { eval_time: 45m, alertname: SlacklineSpoolNearlyFull }
      - { eval_time: 45m, alertname: SlacklineRowsDropped }

  - name: guardrails stop and come back; folding stops; retention is late for a moment
    interval: 1m
    input_series:
      - { series: 'slackline_job_stopped{name="guardrails",instance="a"}', values: 0x4 1x4 0x10 }
      - { series: 'slackline_job_stopped{name="guardrails",instance="b"}', values: 0x4 1x4 0x10 }
      - { series: 'slackline_job_stopped{name="folding",instance="a"}', values: 0x4 1x15 }
      - { series: 'slackline_job_stopped{name="retention",instance="a"}', values: 0x10 1x2 0x6 }
    alert_rule_test:
      - { eval_time: 4m, alertname: SlacklineGuardrailsStopped }
      - eval_time: 7m
        alertname: SlacklineGuardrailsStopped
        exp_alerts:
          - exp_labels: { severity: critical, name: guardrails }
            exp_annotations:
              summary: The job guardrails has stopped, so no harmful arm is paused. `slackline database status` says why.
      - { eval_time: 13m, alertname: SlacklineGuardrailsStopped }
      - eval_time: 13m
        alertname: SlacklineUpkeepStopped
        exp_alerts:
          - exp_labels: { severity: warning, name: folding }
            exp_annotations:
              summary: Upkeep has stopped (folding). `slackline database status` says why.
