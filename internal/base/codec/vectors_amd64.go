//go:build !purego

package codec

import (
	"golang.org/x/sys/cpu"

	"example.com/hopfeed/internal/base/rawslice"
)

// hasVectors reports whether the kernels can decode a form. Every CPU with AVX2 has F16C.
func hasVectors(f *Form) bool {
	return cpu.X86.HasAVX2 && f.Width >= 8 && (f.Encoding != verbatim || f.Width >= 32)
}

// streams reports whether a result is so large that it would only push the graph out of the cache.
func streams(to []byte) bool { return cpu.X86.HasAVX2 && len(to) >= 8<<20 }

// write copies rows to an offset of a result, past the cache if they are whole vectors or long.
func write(to []byte, offset int, rows []byte) {
	at := to[offset:][:len(rows)]
	head := int(-rawslice.Address(at) % 16)
	switch body := (len(rows) - head) &^ 15; {
	case !streams(to) || len(rows) < 128 || body < len(rows) && len(rows) < 2<<10:
		copy(at, rows)
	case body == len(rows):
		stream(&at[0], &rows[0], body)
	default:
		copy(at, rows[:head])
		stream(&at[head], &rows[head], body)
		copy(at[head+body:], rows[head+body:])
	}
}

// stream copies a multiple of 16 bytes to a multiple of 16, with stores that bypass the cache.
//
//go:noescape
func stream(to, from *byte, bytes int)

// endWrites makes what stream has stored visible to other cores.
func endWrites()
