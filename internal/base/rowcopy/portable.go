//go:build !amd64 || purego

package rowcopy

func copyRowsFast([]byte, []uint32, []byte, []uint64, int) (done int) { return 0 }
