# `make demo` and `make test` set up whatever they need, under bin/ and .cache/.
.DEFAULT_GOAL := build
.PHONY: build test test-go fuzz lint lint-go clean

GOLANGCI_VERSION := v2.15.0
GOLANGCI ?= .cache/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint

build:
	go build -o bin/ ./cmd/...

test: test-go test-python

# The invariants tag overwrites released batches, so a use after release fails a test. The second
# run checks the pure-Go kernel against the same golden batches, and counts allocations.
# Many tests wait on other processes, so more packages than cores run at once.
test-go:
	go test -p 3 -race -tags invariants work
	go test -tags purego ./internal/base/... ./internal/sample/... ./sampler ./source ./loader

# Every fuzzer in turn, or those whose package or name matches FUZZ.
FUZZTIME ?= 10m
fuzz:
	git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | grep -e '$(FUZZ)' | while IFS=': ' read -r file _ name; do \
		go test ./$${file%/*} -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) || exit; \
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
