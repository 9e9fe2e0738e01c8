# Settings for: sampler-bench DATA --config configs/bench.yaml
# Each is a flag of the same name, and `sampler-bench --help` lists them all. A flag on the command
# line wins over a variable such as SAMPLER_BENCH_BATCH_SIZE, which wins over this file.

# data: cora              # a folder or a URL, if the command line names none

# The job: three hops, as GraphSAGE is usually trained on ogbn-products.
fanouts: [15, 10, 5]      # the seeds' hop first, as in PyG; DGL reads its list backwards
batch-size: 1024
features: [feat]
layout: blocks            # or subgraph
sampler: uniform          # or labor, top, recent
# split: train            # of nodes, or of edges for link prediction
# negatives: 1
# weight: weight
# time: time

# A list here, or for batch-size or trainers, runs every combination. 0 is automatic.
workers: [1, 2]
prefetch: 0
# prefetch-bytes: 2GB

# With a URL.
# no-map: true            # take rows over the network even from servers on this host
# cache: 1GB              # for remote rows
# half: true              # float16 on the wire

# The measurement.
warmup: 10
batches: 200
# duration: 10s           # in place of batches
# compute: 20ms           # your model's time per batch, to see how long it would wait
# trace: timeline.json    # for ui.perfetto.dev
