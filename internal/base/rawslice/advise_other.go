//go:build !linux

package rawslice

// PreferHugePages does nothing on this system.
func PreferHugePages([]byte) {}

// PreferSinglePages does nothing on this system.
func PreferSinglePages([]byte) {}

// Discard does nothing on this system.
func Discard([]byte) {}
