//go:build !amd64 || purego

package draw

func siftVectors([]uint64, []uint32, []uint32, uint32, uint64) (done, passed int) { return 0, 0 }
