# Other platforms, and the files of a release.
.PHONY: dist archives test-dist vet-platforms test-arm64 test-windows test-windows-go test-windows-python pin-promises

VERSION := $(shell sed -n 's/^const Version = "\(.*\)"/\1/p' internal/cli/main.go)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
# The packages whose tests start no other program, and so run under an emulator.
PORTABLE_TESTS := ./graph ./sampler ./source ./loader ./future ./client ./internal/base/... ./internal/sample/... ./internal/net/wire

dist:
	rm -rf dist
	$(MAKE) archives wheels
	cd dist && $$(command -v sha256sum || echo shasum -a 256) hopfeed-* > SHA256SUMS

archives:
	set -e; for platform in $(PLATFORMS); do \
		name=hopfeed-$(VERSION)-$${platform%/*}-$${platform#*/}; \
		go run ./tools/release $$platform dist/$$name ./cmd/...; \
		cp -R README.md docs configs dist/$$name/; \
		case $$platform in \
		windows/*) (cd dist && $(PYTHON) -m zipfile -c $$name.zip $$name);; \
		*) tar -czf dist/$$name.tar.gz --owner=0 --group=0 --numeric-owner -C dist $$name;; \
		esac; \
		rm -r dist/$$name; \
	done

# Uses the files of dist/, and the library of the last commit, as their users do. Needs Linux,
# with file, curl and script; zsh and fish are tried if they are installed.
test-dist: dist
	go test ./test/release -count=1 -timeout=30m -v -dist $(abspath dist)

# Unoptimized, the dependencies compile sooner.
vet-platforms:
	GOOS=windows GOARCH=amd64 go vet -gcflags='all=-N -l' work
	GOOS=darwin GOARCH=arm64 go vet -gcflags='all=-N -l' work

# Needs qemu-aarch64-static, from Debian's qemu-user-static.
test-arm64:
	GOARCH=arm64 go test -exec qemu-aarch64-static $(PORTABLE_TESTS)

# Needs Wine 10 or later, as Debian 13 has, and micromamba.
WINE ?= WINEDEBUG=-all WINEPREFIX=$(abspath .cache/windows/prefix) wine
test-windows: test-windows-go test-windows-python

# One package at a time, or Wine's services keep the output of the first open.
test-windows-go:
	mkdir -p .cache/windows
	GOOS=windows GOARCH=amd64 go test -p 1 -trimpath -ldflags=-w -exec 'env $(WINE)' $(PORTABLE_TESTS) ./table ./internal/tables/store ./internal/dataset/build

test-windows-python: .cache/windows/python/Lib/site-packages/pytest
	go run ./tools/release windows/amd64 .cache/windows/bin ./cmd/...
	HOPFEED_BINARY=.cache/windows/bin/hopfeed.exe PYTHONPATH=Z:$(abspath python/src) $(WINE) .cache/windows/python/python.exe \
		-m pytest -q $(patsubst %,python/tests/test_%.py,windows custom client sample save tables)

# NumPy 2 calls functions that Wine 10's C library lacks.
.cache/windows/python/Lib/site-packages/pytest:
	micromamba create -q -y -p $(abspath .cache/windows/python) --platform win-64 -c conda-forge python=3.12
	$(PYTHON) -m pip install --quiet --no-compile --target $(@D) --platform win_amd64 --python-version 3.12 --only-binary :all: \
		'numpy<2' msgpack pytest colorama

# Records new names of the Go and Python APIs, flags and routes as promised.
pin-promises: $(VENV)/installed
	go test ./test/project -count=1 -run TestPromises -pin
	$(VENV)/bin/python python/tests/test_promises.py
