// Package cli is the main function that hopfeed's programs share: flags, signals, --version and
// shell completion.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

// Version is that of the release. The Python package and the archives have the same.
const Version = "0.1.0"

type commonFlags struct {
	Version versionFlag `help:"Print the version."`
}

type versionFlag bool

// BeforeReset runs before kong misses any argument.
func (versionFlag) BeforeReset(app *kong.Kong) error {
	fmt.Fprintln(app.Stdout, app.Model.Name, Version)
	app.Exit(0)
	return nil
}

// Main parses the command line into grammar and calls the chosen command's Run method, with a
// context that ends on an interrupt or SIGTERM. After an error it exits the process.
func Main(grammar any, options ...kong.Option) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	parser := kong.Must(grammar, append(options, kong.Embed(new(commonFlags)), kong.BindTo(ctx, (*context.Context)(nil)))...)
	if line, completing := lineToComplete(); completing {
		for _, word := range completions(parser.Model.Node, line) {
			fmt.Println(word)
		}
		return
	}
	parsed, err := parser.Parse(os.Args[1:])
	parser.FatalIfErrorf(err)
	if err := parsed.Run(); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", parser.Model.Name, err)
		os.Exit(1)
	}
}
