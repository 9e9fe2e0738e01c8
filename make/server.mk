.PHONY: bench-overload

# Overload and the latency of small requests. DATA names an imported data set; without it a small
# one is made up.
bench-overload:
	go test ./server -run '^$$' -bench 'Overload|OneSeed' -benchtime 1x $(if $(DATA),-overload.data $(abspath $(DATA)))

# Every sampler and option on a star of a million edges, and calls beside a frozen replica. It needs an idle machine.
.PHONY: bench-deadlines
bench-deadlines:
	go test ./sampler -count=1 -v -run TestHubs -lateness 100ms
	go test ./test -count=1 -v -run TestAFrozenReplica -frozen.deadline 200ms
