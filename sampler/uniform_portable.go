//go:build !amd64 || purego

package sampler

func (*drawer) drawVectors([]uint64, int, uint32, int, int) (drawn bool) { return false }
