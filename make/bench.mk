# Comparisons with DGL, GraphBolt and PyG; docs/benchmarking.md explains them.
.PHONY: peers bench bench-features bench-scale bench-shop test-peers

DGL ?= .cache/peers/dgl
PYG ?= .cache/peers/pyg
# The raw folders of the large graph and of a tenth of it, and the folder that has the raw folders cora and facebook.
WORKLOAD ?= .cache/bench/raw
SMALL_WORKLOAD ?= .cache/bench/raw-small
REAL ?= ../shared/data
BENCH_DIR ?= .cache/bench

peers: $(DGL)/bin/python $(PYG)/bin/python

$(DGL)/bin/python:
	CONDA_OVERRIDE_CUDA=12.0 micromamba create -y -p $(abspath $(DGL)) -c conda-forge \
		dgl=2.3.0 python=3.11 pandas pyarrow pydantic pyyaml 'torchdata<0.9' msgpack-python pytest

$(PYG)/bin/python:
	micromamba create -y -p $(abspath $(PYG)) -c conda-forge \
		'pyg-lib=0.4.0=cpu*' pytorch_geometric python=3.11 msgpack-python pymetis scikit-learn pytest pandas pyarrow

# PyG's ShaDow, HGT, GraphSAINT and PageRank need these, and the quick tests do without them.
$(PYG)/bin/numba: | $(PYG)/bin/python
	micromamba install -y -p $(abspath $(PYG)) -c conda-forge pytorch_sparse numba

# A graph the size of ogbn-products, and a tenth of that.
.cache/bench/raw/feat.npy: NODES = 2449029
.cache/bench/raw-small/feat.npy: NODES = 244902
.cache/bench/raw/feat.npy .cache/bench/raw-small/feat.npy: | build peers
	rm -rf $(@D) $(@D).generated
	mkdir -p $(dir $(@D))
	bin/hopfeed generate $(@D).generated --nodes $(NODES) --degree 50.5 --features 100 --classes 47 --train 0.08
	bin/hopfeed export $(@D).generated $(@D)
	rm -rf $(@D).generated
	cd $(@D) && $(abspath $(PYG))/bin/python -c \
		"import numpy; numpy.save('train', numpy.loadtxt('nodes-split-train.csv', 'int64', skiprows=1))"
	mv $(@D)/nodes-feat.npy $@

bench: build peers $(PYG)/bin/numba $(WORKLOAD)/feat.npy $(SMALL_WORKLOAD)/feat.npy
	$(PYG)/bin/python bench/run.py $(CASES) --workload $(WORKLOAD) --small $(SMALL_WORKLOAD) --real $(REAL) --work $(BENCH_DIR) \
		--dgl $(DGL) --pyg $(PYG) --json $(BENCH_DIR)/results.json --chart $(BENCH_DIR)/speed.svg $(BENCH_FLAGS)

# Needs root, for the caps on memory.
bench-features: build peers $(WORKLOAD)/feat.npy
	$(PYG)/bin/python bench/features.py --raw $(WORKLOAD) --work $(BENCH_DIR)/workload --dgl $(DGL) --pyg $(PYG) $(BENCH_FLAGS)

# Needs root, for the cap on memory, and 40 GB of disk.
bench-scale: build peers
	$(PYG)/bin/python bench/scale.py --work $(BENCH_DIR) $(BENCH_FLAGS)

# Needs 8 GB of memory, for the peer.
SHOP ?= $(BENCH_DIR)/shop-tables
bench-shop: build peers
	$(PYTHON_ENV) $(PYG)/bin/python bench/shop.py $(SHOP) $(BENCH_DIR)/shop $(BENCH_FLAGS)

test-peers: build peers
	REAL=$(abspath $(REAL)) DGLBACKEND=pytorch $(DGL)/bin/python -m pytest -ra bench/test_full_neighbourhoods.py -k equal_dgl
	REAL=$(abspath $(REAL)) $(PYG)/bin/python -m pytest -ra bench/test_full_neighbourhoods.py -k equal_pyg

# Needs chromedriver, as the page's test does.
.PHONY: screenshot
screenshot:
	go test ./test/statuspage -count=1 -run Page/cluster -screenshot $(abspath docs/images/status.png)

.PHONY: bench-live
.cache/peers/live/bin/python: | $(PYG)/bin/python
	$(PYG)/bin/python -m venv .cache/peers/live
	$@ -m pip install --quiet raphtory kuzu numpy pyarrow msgpack || { rm -rf .cache/peers/live; exit 1; }

bench-live: build .cache/peers/live/bin/python $(WORKLOAD)/feat.npy
	PYTHONPATH=bench $(PYG)/bin/python -c "from prepare import Graph, Path; \
		Graph(Path('$(WORKLOAD)'), Path('$(BENCH_DIR)/workload'), Path('bin/hopfeed')).prepare('hopfeed')"
	$(PYTHON_ENV) .cache/peers/live/bin/python bench/live.py $(BENCH_DIR)/workload/hopfeed $(BENCH_FLAGS)
