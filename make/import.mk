.PHONY: bench-import fuzz-import

bench-import: build peers $(WORKLOAD)/feat.npy
	$(DGL)/bin/python bench/import_bench.py $(WORKLOAD) --hopfeed bin/hopfeed $(BENCH_FLAGS)

FUZZTIME ?= 10m
IMPORT_FUZZERS := format:Manifest npy:Array tabular:Cell tabular:Record tabular:IntegerRows ingest:Table ingest:Layout

fuzz-import:
	for fuzzer in $(IMPORT_FUZZERS); do \
		go test ./internal/$${fuzzer%:*} -run '^$$' -fuzz "^Fuzz$${fuzzer#*:}$$" -fuzztime $(FUZZTIME) || exit 1; \
	done
