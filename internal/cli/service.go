package cli

import (
	"context"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"example.com/hopfeed/internal/base/workers"
)

// UntilParentExits returns a context that also ends when standard input closes.
func UntilParentExits(ctx context.Context) context.Context {
	ctx, stop := context.WithCancel(ctx)
	signal.Ignore(syscall.SIGPIPE) // a parent that has gone no longer reads the log
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	return ctx
}

// HangUps returns the SIGHUPs that the process gets until stop, which also closes the channel.
func HangUps() (signals <-chan os.Signal, stop func()) {
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	return hangUps, func() {
		signal.Stop(hangUps)
		close(hangUps)
	}
}

// TuneForServing sets up the runtime of a process that is only a server, with so many workers.
// Keep the ballast alive: it is never touched, and spares a small heap constant collections.
func TuneForServing(busy int) (ballast []byte) {
	workers.AddProcessors(busy)
	if os.Getenv("GOGC") != "" {
		return nil
	}
	// Garbage must stay within the budget's slack, and the heap is mostly arrays that take no scanning.
	debug.SetGCPercent(25)
	return make([]byte, 64<<20)
}
