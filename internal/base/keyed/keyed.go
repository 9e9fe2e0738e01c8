// Package keyed derives repeatable random numbers from keys. Every draw in hopfeed comes from
// here, so a change to this file changes every batch.
package keyed

import "math/bits"

const golden = 0x9e3779b97f4a7c15

// Mix scrambles x one to one, with the finaliser of SplitMix64.
func Mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// With returns the key of value under key. The order of the arguments matters.
func With(key, value uint64) uint64 { return Under(key).Key(value) }

// Family is the keys of all values under one key. It spares a loop half the work of With.
type Family uint64

// Under returns the family of a key.
func Under(key uint64) Family { return Family(Mix(key + golden)) }

// Key returns the key of value.
func (f Family) Key(value uint64) uint64 { return Mix(uint64(f) + value*golden) }

// Key folds values, in order, into one key.
func Key(values ...uint64) uint64 {
	var key uint64
	for _, value := range values {
		key = With(key, value)
	}
	return key
}

// Stream is a counter-based generator; convert a key to it to start one.
type Stream uint64

// Uint64 returns the next 64 bits. It makes *Stream a source for math/rand/v2.
func (s *Stream) Uint64() uint64 {
	*s += golden
	return Mix(uint64(*s))
}

// Below returns a number in [0, n), for n > 0. It multiplies 64 random bits by n and keeps the
// top word, so for n < 2³² no outcome is off by more than one part in 2³².
func (s *Stream) Below(n uint64) uint64 {
	high, _ := bits.Mul64(s.Uint64(), n)
	return high
}

// Float64 returns a number in [0, 1).
func (s *Stream) Float64() float64 { return float64(float64(s.Uint64()>>11) * 0x1p-53) }
