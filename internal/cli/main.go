// Package cli is the main function that hopfeed's programs share: flags, signals, --version and
// shell completion.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
)

// Version is that of the release. The Python package and the archives have the same.
const Version = "0.2.0"

type commonFlags struct {
	Version versionFlag `help:"Without a number, print the program's version."`
}

type versionFlag bool

// BeforeReset runs before kong misses any argument.
func (versionFlag) BeforeReset(app *kong.Kong) error {
	fmt.Fprintln(app.Stdout, app.Model.Name, Version)
	app.Exit(0)
	return nil
}

// The exit statuses.
const (
	workFailed = 1
	wrongUsage = 2
)

// Main parses the command line into grammar and calls the chosen command's Run method, with a
// context that ends on an interrupt or SIGTERM. After an error it exits the process: with status 2
// if the command line or a Validate method refuses the arguments, and else with 1.
func Main(grammar any, options ...kong.Option) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if !numberedVersion.MatchString(strings.Join(os.Args[1:], "\x00")) {
		options = append(options, kong.Embed(new(commonFlags)))
	}
	parser := kong.Must(grammar, append(options, kong.BindTo(ctx, (*context.Context)(nil)))...)
	if line, completing := lineToComplete(); completing {
		for _, word := range completions(parser.Model.Node, line) {
			fmt.Println(word)
		}
		return
	}
	parsed, err := parser.Parse(joinNegatives(os.Args[1:]))
	if err != nil {
		explainUsage(parser, err)
		os.Exit(wrongUsage)
	}
	if err := parsed.Run(); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", parser.Model.Name, err)
		os.Exit(workFailed)
	}
}

// numberedVersion finds the flag of the commands that read a live graph, which hides the common one.
var numberedVersion = regexp.MustCompile(`(^|\x00)--version[=\x00]-?\d`)

var negative = regexp.MustCompile(`^-\.?\d`)

// joinNegatives turns "--fanouts -1" into "--fanouts=-1", since kong would take -1 for a flag.
func joinNegatives(args []string) (joined []string) {
	for i, arg := range args {
		switch {
		case arg == "--":
			return append(joined, args[i:]...)
		case i > 0 && negative.MatchString(arg) && strings.HasPrefix(args[i-1], "--") && !strings.Contains(args[i-1], "="):
			joined[len(joined)-1] += "=" + arg
		default:
			joined = append(joined, arg)
		}
	}
	return joined
}

// explainUsage lists the commands if none was chosen, and else says what is wrong.
func explainUsage(parser *kong.Kong, err error) {
	command := parser.Model.Node
	if refused, ok := errors.AsType[*kong.ParseError](err); ok && refused.Context != nil {
		command = cmp.Or(refused.Context.Selected(), command)
		if len(command.Children) > 0 && refused.Context.Error == nil {
			parser.Stdout = os.Stderr
			_ = refused.Context.PrintUsage(false)
			return
		}
	}
	fmt.Fprintf(os.Stderr, "%s: %v (see %s --help)\n", parser.Model.Name, err, command.FullPath())
}

// Given reports whether a flag was set, even to nothing or to its default.
func Given(parse *kong.Context, flag string) bool {
	return slices.ContainsFunc(parse.Path, func(step *kong.Path) bool { return step.Flag != nil && step.Flag.Name == flag })
}
