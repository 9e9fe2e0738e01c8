//go:build invariants

package blocks

// With the invariants build tag, a released batch is overwritten, so that a use after release
// fails a test instead of corrupting training data.
const poisonOnRelease = true
