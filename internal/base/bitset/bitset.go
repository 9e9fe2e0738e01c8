// Package bitset is a set of small numbers, a bit each.
package bitset

// Set holds numbers below 64 times its length.
type Set []uint64

// New returns an empty set for numbers below size.
func New(size int64) Set { return make(Set, (size+63)/64) }

// Has reports whether i is in the set.
func (s Set) Has(i uint64) bool { return s[i/64]>>(i%64)&1 != 0 }

// Add puts i in the set.
func (s Set) Add(i uint64) { s[i/64] |= 1 << (i % 64) }

// Remove takes i out of the set.
func (s Set) Remove(i uint64) { s[i/64] &^= 1 << (i % 64) }
