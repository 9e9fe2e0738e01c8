package harness

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

// Process is a program that can be ended and started again. Its methods are for the goroutine
// that runs the test.
type Process struct {
	// Command is the program and its arguments, and Env its further "NAME=value" settings. A
	// change holds from the next Start.
	Command, Env []string
	// Prepare, if set, adjusts the command before each start.
	Prepare func(*exec.Cmd)

	t       testing.TB
	logPath string
	running *exec.Cmd
	exited  chan struct{}
}

// NewProcess prepares a process without starting it. If the test fails, it shows the output.
func NewProcess(t testing.TB, command ...string) *Process {
	p := &Process{Command: command, t: t, logPath: filepath.Join(t.TempDir(), "output")}
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			const shown = 4000
			output := p.Output()
			t.Logf("%s:\n%s", strings.Join(p.Command, " "), output[max(0, len(output)-shown):])
		}
	})
	return p
}

// Start starts the process, unless it is running.
func (p *Process) Start() {
	p.t.Helper()
	if p.Running() {
		return
	}
	log, err := os.OpenFile(p.logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		p.t.Fatal(err)
	}
	defer log.Close()
	command, exited := exec.Command(p.Command[0], p.Command[1:]...), make(chan struct{})
	command.Env, command.Stdout, command.Stderr = append(os.Environ(), p.Env...), log, log
	if dieWithParent(command); p.Prepare != nil {
		p.Prepare(command)
	}
	if err := command.Start(); err != nil {
		p.t.Fatal(err)
	}
	go func() {
		_ = command.Wait() // Wait reads the status from ProcessState
		close(exited)
	}()
	p.running, p.exited = command, exited
}

// Running reports whether the process has started and not ended.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return p.running != nil
	}
}

// PID returns the id of the latest start.
func (p *Process) PID() int { return p.running.Process.Pid }

// Output returns what all starts have written to standard output and standard error.
func (p *Process) Output() string {
	output, _ := os.ReadFile(p.logPath) // absent before the first start
	return string(output)
}

// Wait waits for the process to end, and returns its exit status, or -1 after a signal.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("%s is still running after %v", p.Command[0], Patience)
	}
	return p.running.ProcessState.ExitCode()
}

// Kill ends the process at once, as SIGKILL does, and waits for that.
func (p *Process) Kill() {
	p.t.Helper()
	if p.Running() {
		_ = p.running.Process.Kill() // fails only if it has just ended
		p.Wait()
	}
}

// Terminate sends SIGTERM, waits, and returns the exit status. On Windows it skips the test, as
// Freeze does.
func (p *Process) Terminate() int {
	p.t.Helper()
	p.signal(terminate)
	return p.Wait()
}

// Freeze sends SIGSTOP: the process still accepts connections, and answers nothing.
func (p *Process) Freeze() {
	p.t.Helper()
	p.signal(freeze)
	awaitStop(p.PID())
}

// Thaw undoes Freeze.
func (p *Process) Thaw() { p.t.Helper(); p.signal(thaw) }

func (p *Process) signal(signal os.Signal) {
	p.t.Helper()
	if signal == nil {
		p.t.Skipf("%s has no such signal", runtime.GOOS)
	}
	if err := p.running.Process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.t.Fatal(err)
	}
}
