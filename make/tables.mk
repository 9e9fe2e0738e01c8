.PHONY: test-tables-long

# 200 SIGKILLs in each test of crashes, and four readers of a host table of 1 GiB.
test-tables-long:
	go test ./table -count 1 -v -run 'KilledWriters|ShareOneCopy' -kills 200 -host-mib 1024
	go test ./test/tables -count 1 -v -run ThroughKills -kills 200
