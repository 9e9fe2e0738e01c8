.PHONY: bench-overload fuzz-wire

FUZZTIME ?= 10m

# Overload and the latency of small requests. DATA names an imported data set; without it a small
# one is made up.
bench-overload:
	go test ./server -run '^$$' -bench 'Overload|OneSeed' -benchtime 1x $(if $(DATA),-overload.data $(abspath $(DATA)))

fuzz-wire:
	for fuzzer in internal/wire:Requests internal/wire:Replies internal/wire:JSON server:Routes internal/segment:HandOver source:StoredArrays; do \
		go test ./$${fuzzer%:*} -run '^$$' -fuzz "^Fuzz$${fuzzer#*:}$$" -fuzztime $(FUZZTIME) || exit; \
	done
