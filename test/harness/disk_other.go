//go:build !linux

package harness

import "testing"

// FillDisk skips the test, as only Linux is made to refuse large writes.
func FillDisk(t *testing.T, _ uint64) (free func()) {
	t.Skip("needs Linux")
	return nil
}
