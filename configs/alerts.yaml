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
