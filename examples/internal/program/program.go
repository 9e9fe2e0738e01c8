// Package program is how each example starts: flags, Ctrl-C, errors, and its data set.
package program

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"example.com/hopfeed/client"
	"example.com/hopfeed/source"
)

// Command is a struct of flags, tagged for kong.
type Command interface {
	Run(ctx context.Context) error
}

// Main fills in the command's flags and runs it until it ends or is interrupted.
func Main(description string, command Command) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	parsed := kong.Parse(command, kong.Description(description))
	parsed.FatalIfErrorf(command.Run(ctx))
}

// Open maps a folder, or connects to the URL of any server. Nothing else differs between the two.
func Open(ctx context.Context, data string) (*source.Source, error) {
	return client.Open(ctx, data, client.Options{})
}
