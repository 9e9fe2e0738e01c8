.PHONY: bench-import

bench-import: build peers $(WORKLOAD)/feat.npy
	$(DGL)/bin/python bench/import_bench.py $(WORKLOAD) --hopfeed bin/hopfeed $(BENCH_FLAGS)
