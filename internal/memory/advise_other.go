//go:build !linux

package memory

// PreferHugePages does nothing on this system.
func PreferHugePages([]byte) {}

// PreferSinglePages does nothing on this system.
func PreferSinglePages([]byte) {}

// ReadAhead does nothing on this system.
func ReadAhead([]byte, []uint64, int) {}
