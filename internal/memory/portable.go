//go:build !amd64 || purego

package memory

func copyRowsFast([]byte, []uint32, []byte, []uint64, int) (copied bool) { return false }

func halveFast([]uint16, []float32) (done int) { return 0 }

func relabelFast(_ []int32, _, _, _ []uint32, size int, _ uint32) (done, newSize int) { return 0, size }
