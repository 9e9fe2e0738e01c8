//go:build !amd64 || purego

package draw

func (*Drawer) drawVectors([]uint64, int, uint32, int, int) (drawn bool) { return false }
