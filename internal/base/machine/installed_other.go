//go:build !darwin && !windows

package machine

// installedMemory is for the systems without /proc/meminfo.
func installedMemory() int64 { return 0 }
