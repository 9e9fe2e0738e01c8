// Command hopfeed imports, partitions, samples and serves graphs.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

// commands is filled by the file of each command.
var commands []kong.Option

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	parsed := kong.Parse(&struct{}{}, append(commands,
		kong.Name("hopfeed"),
		kong.Description("Feed graph neural network training with sampled batches."),
		kong.BindTo(ctx, (*context.Context)(nil)),
	)...)
	if err := parsed.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "hopfeed:", err)
		os.Exit(1)
	}
}
