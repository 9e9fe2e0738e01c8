# Prometheus alert rules for servers that are scraped under the job name "hopfeed".
groups:
  - name: hopfeed
    rules:
      - alert: HopfeedDown
        expr: up{job="hopfeed"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: HopfeedNotReady
        expr: hopfeed_ready == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is not ready; GET /readyz says why."

      - alert: HopfeedPeerDown
        expr: max by (peer) (hopfeed_peer_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "No server reaches {{ $labels.peer }}."

      - alert: HopfeedFailing
        expr: sum by (instance) (rate(hopfeed_http_requests_total{code="500"}[5m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} fails requests; its log names the sampler or the file."

      - alert: HopfeedRefusing
        expr: |
          sum by (instance) (rate(hopfeed_http_requests_total{route="/sample",code="503"}[5m]))
            / sum by (instance) (rate(hopfeed_http_requests_total{route="/sample"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses over 5% of samples; it is overloaded or misses a part."

      - alert: HopfeedMemoryBudgetFull
        expr: avg_over_time(hopfeed_memory_reserved_bytes[10m]) / hopfeed_memory_budget_bytes > 0.9
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "Requests to {{ $labels.instance }} queue for the share {{ $labels.share }} of --memory-budget."

      - alert: HopfeedOutOfDescriptors
        expr: process_open_fds{job="hopfeed"} / process_max_fds{job="hopfeed"} > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has used over 80% of its file descriptors."

      - alert: HopfeedLagging
        expr: hopfeed_live_lag_messages > 100
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is {{ $value }} messages behind its topic, and answers with old versions."

      - alert: HopfeedVersionsDiffer
        expr: |
          max by (job) (hopfeed_live_version offset 5m) - on (job) group_right hopfeed_live_version > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} lacks a version that another server had five minutes ago."

      - alert: HopfeedTakesNoUpdates
        expr: hopfeed_live_log_writable == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write to its log or its topic."

      - alert: HopfeedSkippingMessages
        expr: increase(hopfeed_live_skipped_total[15m]) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} skips bad messages of its topic; its log has their offsets."

      - alert: HopfeedCompactionFailing
        expr: increase(hopfeed_live_compaction_failures_total[15m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot compact, so its log grows; look at the room under --state."

      - alert: HopfeedCompactionBehind
        expr: rate(hopfeed_live_slowed_seconds_total[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Updates to {{ $labels.instance }} wait for compaction; raise --live-memory."

      - alert: HopfeedLogLarge
        expr: hopfeed_live_log_bytes > 2 * hopfeed_live_memory_limit_bytes
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "The log of {{ $labels.instance }} is over twice --live-memory, so a restart will be slow."
