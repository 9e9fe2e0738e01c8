//go:build !invariants

package blocks

const poisonOnRelease = false
