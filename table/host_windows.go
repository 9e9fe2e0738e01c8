package table

import "path/filepath"

func defaultHostRoot() string { return filepath.Join(sharedMemoryDir(), "hopfeed-tables") }

// checkPrivate has nothing to check: each user has a temporary folder of their own.
func checkPrivate(string) error { return nil }
