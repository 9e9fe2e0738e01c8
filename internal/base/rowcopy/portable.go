//go:build !amd64 || purego

package rowcopy

func copyRowsFast([]byte, []uint32, []byte, []uint64, int) (copied bool) { return false }

func halveFast([]uint16, []float32) (done int) { return 0 }
