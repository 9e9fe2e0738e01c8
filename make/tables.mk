.PHONY: test-tables-long bench-tables

# 200 SIGKILLs in each test of crashes, and four readers of a host table of 1 GiB.
test-tables-long:
	go test ./table -count 1 -v -run 'KilledWriters|ShareOneCopy' -kills 200 -host-mib 1024
	go test ./test/tables -count 1 -v -run ThroughKills -kills 200

# Push and pull beside DistTensor, then a host table beside a column.
bench-tables: build peers
	go build -o bin/ ./bench/tables
	mkdir -p $(BENCH_DIR)
	DGLBACKEND=pytorch $(DGL)/bin/python bench/tables.py --work $(BENCH_DIR)
	bin/hopfeed generate $(BENCH_DIR)/gather --nodes 1000000 --degree 2 --features 100 --force
	bin/tables -gather feat $(BENCH_DIR)/gather
