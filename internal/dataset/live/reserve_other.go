//go:build !unix

package live

import (
	"runtime"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/dataset/format"
)

func reserve([]byte, format.MappedFile, int64) ([]byte, func(), error) {
	return nil, nil, fault.Invalidf("a live graph is served on Linux or macOS, not on %s; its clients run anywhere", runtime.GOOS)
}
