package harness

import (
	"os/exec"
	"syscall"
)

// dieWithParent keeps a test that panics or times out from leaving servers behind.
func dieWithParent(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
