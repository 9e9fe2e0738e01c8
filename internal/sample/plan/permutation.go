package plan

import (
	"math/bits"

	"example.com/hopfeed/internal/base/keyed"
)

// permutation shuffles [0, size) without a table: a Feistel network over the next power of two,
// applied again until the result is in range.
type permutation struct {
	size              uint64
	lowBits           int
	lowMask, highMask uint64
	keys              [8]uint64
}

func newPermutation(size int, key uint64) permutation {
	// A network over fewer than six bits reaches some orders far more often than others.
	width := max(6, bits.Len64(uint64(size-1)))
	p := permutation{size: uint64(size), lowBits: width / 2, lowMask: 1<<(width/2) - 1, highMask: 1<<(width-width/2) - 1}
	stream := keyed.Stream(key)
	for i := range p.keys {
		p.keys[i] = stream.Uint64()
	}
	return p
}

func (p *permutation) at(place int) int {
	for x := uint64(place); ; {
		high, low := x>>p.lowBits, x&p.lowMask
		for round := 0; round < len(p.keys); round += 2 {
			high ^= keyed.Mix(p.keys[round]+low) & p.highMask
			low ^= keyed.Mix(p.keys[round+1]+high) & p.lowMask
		}
		if x = high<<p.lowBits | low; x < p.size {
			return int(x)
		}
	}
}
