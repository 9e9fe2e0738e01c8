//go:build unix

package harness

import (
	"os"
	"syscall"
)

var terminate, freeze, thaw os.Signal = syscall.SIGTERM, syscall.SIGSTOP, syscall.SIGCONT
