//go:build unix

package machine

import "syscall"

// OpenFiles returns how many descriptors the process may have open, as ulimit -n sets it.
func OpenFiles() int {
	const plenty = 1 << 20
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return plenty
	}
	return int(min(limit.Cur, plenty))
}
