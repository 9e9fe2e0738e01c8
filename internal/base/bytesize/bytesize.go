// Package bytesize reads and writes sizes such as "1GB" in flags and configuration files.
package bytesize

import (
	"bytes"
	"fmt"
	"math"
	"strconv"

	"github.com/dustin/go-humanize"
)

// Size is a number of bytes. As text, kB, MB, GB and TB are powers of 1000, and KiB, MiB, GiB
// and TiB powers of 1024.
type Size int64

// The units.
const (
	MB  Size = 1e6
	KiB Size = 1 << 10
	MiB Size = 1 << 20
	GiB Size = 1 << 30
)

// String rounds the size for a reader, as in "1.5 GB" or "64 MiB".
func (s Size) String() string {
	switch {
	case s < 0:
		return "-" + humanize.Bytes(uint64(-s))
	case s > 0 && s%MiB == 0:
		return humanize.IBytes(uint64(s))
	default:
		return humanize.Bytes(uint64(s))
	}
}

// MarshalText returns text that reads back as exactly s.
func (s Size) MarshalText() ([]byte, error) {
	var back Size
	if text := []byte(s.String()); back.UnmarshalText(text) == nil && back == s {
		return text, nil
	}
	return strconv.AppendInt(nil, int64(s), 10), nil
}

// UnmarshalText reads a number with an optional unit.
func (s *Size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n > math.MaxInt64 || bytes.ContainsRune(text, ',') { // humanize reads 1,5GB as 15 GB
		return fmt.Errorf("%q is not a size; write it like 512MB or 1.5GiB", text)
	}
	*s = Size(n)
	return nil
}
