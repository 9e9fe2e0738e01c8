//go:build !linux

package machine

import "os"

// StartWriteback does nothing here.
func StartWriteback(*os.File) {}
