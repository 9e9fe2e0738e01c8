# Other platforms, and the files of a release.
.PHONY: dist archives vet-platforms test-arm64 test-windows pin-promises

VERSION := $(shell sed -n 's/^const Version = "\(.*\)"/\1/p' internal/cli/main.go)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
# The packages whose tests start no other program, and so run under an emulator.
PORTABLE_TESTS := ./graph ./sampler ./source ./loader ./future ./client ./internal/memory ./internal/wire

dist: archives wheels
	cd dist && sha256sum hopfeed-$(VERSION)-* > SHA256SUMS

archives:
	set -e; for platform in $(PLATFORMS); do \
		name=hopfeed-$(VERSION)-$${platform%/*}-$${platform#*/}; \
		mkdir -p dist/$$name; \
		CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/} go build -trimpath -ldflags=-s -o dist/$$name/ ./cmd/...; \
		cp -R LICENSE README.md docs configs dist/$$name/; \
		case $$platform in \
		windows/*) (cd dist && $(PYTHON) -m zipfile -c $$name.zip $$name);; \
		*) tar -czf dist/$$name.tar.gz -C dist $$name;; \
		esac; \
		rm -r dist/$$name; \
	done

vet-platforms:
	GOOS=windows GOARCH=amd64 go vet ./...
	GOOS=darwin GOARCH=arm64 go vet ./...

# Needs qemu-aarch64-static, from Debian's qemu-user-static.
test-arm64:
	GOARCH=arm64 go test -exec qemu-aarch64-static $(PORTABLE_TESTS)

# Needs Wine.
test-windows:
	GOOS=windows WINEDEBUG=-all go test -exec wine $(PORTABLE_TESTS) ./table ./internal/store ./internal/build

# Records new names of the Go API, flags and routes as promised.
pin-promises:
	go test ./test/project -count=1 -run TestPromises -pin
