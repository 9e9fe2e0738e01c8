//go:build !amd64 || purego

package draw

func siftFast([]uint64, []uint32, []uint32, uint32, uint64) (done, passed int) { return 0, 0 }
