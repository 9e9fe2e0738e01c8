//go:build !unix

package machine

// OpenFiles returns how many descriptors the process may have open. Windows sets no low limit.
func OpenFiles() int { return 1 << 20 }
