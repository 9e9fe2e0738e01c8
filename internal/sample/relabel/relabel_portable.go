//go:build !amd64 || purego

package relabel

func relabelFast(_ []int32, _, _, _ []uint32, size int, _ uint32) (done, newSize int) { return 0, size }
