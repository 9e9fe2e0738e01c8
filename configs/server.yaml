# Settings of a server: hopfeed serve --config configs/server.yaml
#
# Each has the name of its flag. A flag overrides a variable such as HOPFEED_MAX_SEEDS, which
# overrides this file. Relative paths start at the working directory. A value that is commented out
# is the default, or an example where the comment says so. docs/operations.md explains them.

# The data set's folder or s3:// address; or the URL of a cluster, to be a gateway to it. For example:
# data: cora
listen: 127.0.0.1:7070

# workers: 0                # large requests that compute at once; 0 is one per core
# feature-memory: 0         # for columns, the rest being read from disk; 0 is what is left
# cache-dir: /nvme/hopfeed  # an example: where an s3:// data set is copied to
# no-verify: false          # be ready without checking the checksums
# log-level: info           # debug logs every request
# pprof: false              # serve /debug/pprof/
# exit-with-parent: false   # stop when standard input closes

# --- Cluster. Without these, one server holds every part. For example:
# part: [0]
# peers: [10.0.0.1:7070, 10.0.0.2:7070]
# cache: 2GB                # for copies of remote rows; none by default
#
# read-only: false          # true for the extra servers of a part
# peer-timeout: 5s          # how long a request waits for a part that has no server
# no-map: false             # as a gateway, never map the servers' files

# --- Access. Beyond loopback, a server needs tokens, mutual TLS or insecure. For example:
# token-file: /etc/hopfeed/tokens           # lines of "read-write TOKEN" or "read-only TOKEN"
# tls-cert: /etc/hopfeed/server.pem
# tls-key: /etc/hopfeed/server-key.pem
# tls-ca: /etc/hopfeed/ca.pem               # trusted for the peers' certificates
# tls-client-ca: /etc/hopfeed/ca.pem        # admit only clients with a certificate from it
# client-cert: /etc/hopfeed/client.pem      # shown to peers in place of tls-cert
# client-key: /etc/hopfeed/client-key.pem
# allow-host: [feed.example.com]            # further names of a server on loopback
#
# insecure: false

# --- Tables. Without state they are in memory only. For example:
# state: /var/lib/hopfeed
# mutable: [feat]           # node columns that take pushes
#
# no-sync: false            # acknowledge a push before the disk has it
# max-table-bytes: 16GiB    # half of the memory unless set
# max-tables: 1024
# max-table-clients: 100000
# max-table-changes: 4194304
# table-log-bytes: 256MiB

# --- A graph that changes; it needs state, or kafka. For example:
# kafka: [10.0.0.9:9092]    # with topic, for several servers
# topic: shop
#
# live: false
# keep-versions: 24h
# live-memory: 0            # for updates that are not yet compacted; 0 is an eighth of the memory

# --- Limits of one request
# max-body: 256MiB
# max-nesting: 32
# max-seeds: 4194304
# max-hops: 32
# max-nodes: 33554432
# max-edges: 67108864
# max-bytes: 2GiB

# --- Limits of all requests together
# max-connections: 4096
# memory-budget: 0          # 0 is a quarter of the machine's or the container's memory
# queue-wait: 4s            # for memory and a worker, before a 503

# --- Time
# request-timeout: 2m
# stall-timeout: 10s        # for a client's headers, or one MiB of a body
# drain-delay: 0s           # after SIGTERM, go on accepting while /readyz says no
# drain-timeout: 25s
