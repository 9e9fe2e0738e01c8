# Server a is well, and server b has every trouble.
rule_files: [../../configs/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="hopfeed",instance="a"}', values: 1+0x30}
      - {series: 'up{job="hopfeed",instance="b"}', values: 0+0x30}
      - {series: 'hopfeed_ready{instance="a"}', values: 1+0x30}
      - {series: 'hopfeed_ready{instance="b"}', values: 0+0x30}
      - {series: 'hopfeed_peer_up{instance="a",peer="a"}', values: 1+0x30}
      - {series: 'hopfeed_peer_up{instance="a",peer="b"}', values: 0+0x30}
      - {series: 'hopfeed_http_requests_total{instance="a",route="/sample",code="200"}', values: 0+1000x30}
      - {series: 'hopfeed_http_requests_total{instance="a",route="/sample",code="503"}', values: 0+1x30}
      - {series: 'hopfeed_http_requests_total{instance="b",route="/sample",code="503"}', values: 0+10x30}
      - {series: 'hopfeed_http_requests_total{instance="b",route="/sample",code="500"}', values: 0+1x30}
      - {series: 'hopfeed_memory_budget_bytes{instance="b",share="bulk"}', values: 100+0x30}
      - {series: 'hopfeed_memory_reserved_bytes{instance="b",share="bulk"}', values: 95+0x30}
      - {series: 'process_open_fds{job="hopfeed",instance="b"}', values: 90+0x30}
      - {series: 'process_max_fds{job="hopfeed",instance="b"}', values: 100+0x30}
      - {series: 'hopfeed_live_version{job="hopfeed",instance="a"}', values: 0+10x30}
      - {series: 'hopfeed_live_version{job="hopfeed",instance="b"}', values: 0+0x30}
      - {series: 'hopfeed_live_lag_messages{job="hopfeed",instance="a"}', values: 3+0x30}
      - {series: 'hopfeed_live_lag_messages{job="hopfeed",instance="b"}', values: 0+10x30}
      - {series: 'hopfeed_live_log_writable{job="hopfeed",instance="a"}', values: 1+0x30}
      - {series: 'hopfeed_live_log_writable{job="hopfeed",instance="b"}', values: 0+0x30}
      - {series: 'hopfeed_live_skipped_total{job="hopfeed",instance="a"}', values: 2+0x30}
      - {series: 'hopfeed_live_skipped_total{job="hopfeed",instance="b"}', values: 0+1x30}
      - {series: 'hopfeed_live_compaction_failures_total{job="hopfeed",instance="b"}', values: 0+1x30}
      - {series: 'hopfeed_live_slowed_seconds_total{job="hopfeed",instance="b"}', values: 0+30x30}
      - {series: 'hopfeed_live_log_bytes{job="hopfeed",instance="b"}', values: 300+0x30}
      - {series: 'hopfeed_live_memory_limit_bytes{job="hopfeed",instance="b"}', values: 100+0x30}
    promql_expr_test:
      - expr: count by (instance, peer) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{instance="b"}', value: 13}
          - {labels: '{peer="b"}', value: 1}
