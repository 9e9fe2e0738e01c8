package server

import (
	"bytes"
	"context"
	"fmt"
	"runtime"

	"github.com/alecthomas/kong"

	"example.com/hopfeed/internal/cli"
	"example.com/hopfeed/internal/cli/settings"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/sampler"
)

// Command is the serve command of the hopfeed program, as its flag parser needs it. A server
// with samplers of its own needs only [Main].
type Command struct {
	Config         `embed:""`
	File           string `name:"config" placeholder:"FILE" help:"A YAML file of settings, named as the flags are. Flags come first, then variables such as HOPFEED_MAX_SEEDS, then the file."`
	ExitWithParent bool   `help:"Stop when standard input closes, as it does when the parent process ends. A failure to start is also printed to standard output, as JSON."`
}

// BeforeResolve makes kong consult the environment and the file of settings.
func (*Command) BeforeResolve(parse *kong.Context) error { return settings.Resolve(parse, "HOPFEED_") }

// Run serves until ctx ends, and reloads on SIGHUP. Once it listens, it prints its URL as the only
// line of standard output.
func (c *Command) Run(ctx context.Context) error {
	if c.ExitWithParent {
		ctx = cli.UntilParentExits(ctx)
	}
	hangUps, stop := cli.HangUps()
	defer stop()
	s, err := New(ctx, c.Config)
	if err != nil {
		if failure, _ := wire.FailureOf(err); c.ExitWithParent {
			fmt.Printf("%s\n", bytes.TrimSpace(wire.Marshal(wire.JSON, failure)))
		}
		return err
	}
	defer runtime.KeepAlive(cli.TuneForServing(s.config.Workers))
	fmt.Println("listening on", s.URL())
	go func() {
		for range hangUps {
			if err := s.Reload(ctx); err != nil {
				s.log.Error().Err(err).Msg("not reloaded; still serving the same data set")
			}
		}
	}()
	return s.Serve(ctx)
}

// Main is the whole of a server program that has samplers of its own. It takes the arguments of
// hopfeed serve, and returns once it has drained after SIGINT or SIGTERM.
func Main(samplers sampler.Registry) {
	cli.Main(&Command{Config: Config{Samplers: samplers}}, kong.Description("Serve a hopfeed data set over HTTP."))
}
