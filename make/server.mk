.PHONY: bench-overload fuzz-wire

FUZZTIME ?= 10m

# Overload and the latency of small requests. DATA names an imported data set; without it a small
# one is made up.
bench-overload:
	go test ./server -run '^$$' -bench 'Overload|OneSeed' -benchtime 1x $(if $(DATA),-overload.data $(abspath $(DATA)))

fuzz-wire:
	for target in Requests Replies JSON; do go test ./internal/wire -run '^$$' -fuzz "^Fuzz$$target$$" -fuzztime $(FUZZTIME) || exit; done
