# `make demo` and `make test` set up whatever they need, under bin/ and .cache/.
.DEFAULT_GOAL := build
.PHONY: build test test-go fuzz lint lint-go clean

GOLANGCI_VERSION := v2.15.0
GOLANGCI ?= .cache/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint

build:
	go build -o bin/ ./cmd/...

test: test-go test-python

# The invariants tag overwrites released batches, so a use after release fails a test. Many tests wait
# on other processes, so more packages than cores run at once. Vetting is left to the linter.
GO_TEST := go test -p 3 -vet=off -ldflags=-w
# The packages whose goroutines share memory. Add others with RACED, as in RACED=./...
RACED ?= ./blocks ./client ./future ./loader ./server ./source ./table ./test/tables ./internal/net/... ./internal/sample/... \
	./internal/tables/... ./internal/base/inorder ./internal/base/spool ./internal/dataset/build ./internal/ingest/tabular
# These compare thousands of batches, which takes eight times as long under the race detector.
UNRACED ?= MatchThePlainTwin|BatchesOfAFreshImport|GoldenBatches

# The last run checks the pure-Go kernel against the same golden batches, and counts allocations.
test-go:
	$(GO_TEST) -tags invariants -race -skip '$(UNRACED)' $(RACED)
	$(GO_TEST) -tags invariants ./source $(filter-out $(shell go list $(RACED)),$(shell go list work))
	$(GO_TEST) -tags purego ./internal/base/codec ./internal/base/rowcopy ./internal/sample/expand ./sampler ./source ./loader

# Every fuzzer in turn, or those whose package or name matches FUZZ.
FUZZTIME ?= 10m
fuzz:
	git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | grep -e '$(FUZZ)' | while IFS=': ' read -r file _ name; do \
		go test ./$${file%/*} -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x || exit; \
	done

lint: lint-go lint-python

lint-go: $(GOLANGCI)
	@unformatted=$$(gofmt -l $$(git ls-files '*.go')); test -z "$$unformatted" || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	$(GOLANGCI) run ./... ./examples/stragglers/... ./tools/...

$(GOLANGCI):
	GOBIN=$(abspath $(@D)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)

clean:
	rm -rf bin dist .cache

include $(wildcard make/*.mk)
