//go:build !amd64 || purego

package codec

func streams([]byte) bool { return false }

func write(to []byte, offset int, rows []byte) { copy(to[offset:], rows) }

func endWrites() {}
