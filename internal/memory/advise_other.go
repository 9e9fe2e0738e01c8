//go:build !linux

package memory

// PreferHugePages does nothing on this system.
func PreferHugePages([]byte) {}

// PreferSinglePages does nothing on this system.
func PreferSinglePages([]byte) {}

func startReading([]byte) {}
