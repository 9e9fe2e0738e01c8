// Command sampler-bench times what a trainer gets from the loader, from a folder or from servers,
// and names the stage that limits it.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"runtime/pprof"
	"sync"

	"github.com/alecthomas/kong"

	"example.com/hopfeed/internal/base/progress"
	"example.com/hopfeed/internal/cli"
	"example.com/hopfeed/internal/cli/settings"
)

type command struct {
	Data   string `arg:"" optional:"" help:"A data set's folder, or a server's URL."`
	Config string `placeholder:"FILE" help:"A YAML file of settings, named as the flags are. Flags come first, then variables such as SAMPLER_BENCH_BATCH_SIZE, then the file."`

	samplingFlags `group:"Sampling"`
	rowFlags      `group:"Columns"`
	walkFlags     `group:"Walks"`
	loaderFlags   `group:"Loader"`
	serverFlags   `group:"Servers"`
	liveFlags     `group:"Live servers"`
	measureFlags  `group:"Measurement"`
}

// BeforeResolve makes kong consult the environment and the file of settings.
func (*command) BeforeResolve(parse *kong.Context) error {
	return settings.Resolve(parse, "SAMPLER_BENCH_")
}

func main() {
	cli.Main(new(command), kong.Name("sampler-bench"), kong.Description(
		"Time what a trainer gets from the loader. Give --batch-size, --workers, --prefetch or --trainers a list, such as 1,2,4, to run every combination."))
}

func (c *command) Run(ctx context.Context) (err error) {
	if c.CPUProfile != "" {
		file, createErr := os.Create(c.CPUProfile)
		if createErr != nil {
			return createErr
		}
		defer func() {
			pprof.StopCPUProfile()
			err = errors.Join(err, file.Close())
		}()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
	}
	var timeline *timeline
	if c.Trace != "" {
		if timeline, err = newTimeline(c.Trace); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, timeline.close()) }()
	}
	var results []result
	for i, s := range c.sweep() {
		r, err := c.measure(ctx, s, fmt.Sprintf("run %d of %d", i+1, len(c.sweep())), timeline)
		if err == nil && c.JSON {
			err = json.NewEncoder(os.Stdout).Encode(r)
		}
		if err != nil {
			return err
		}
		results = append(results, r)
	}
	if c.JSON {
		return nil
	}
	return printTable(os.Stdout, results)
}

func (c *command) measure(ctx context.Context, s setting, name string, timeline *timeline) (result, error) {
	debug.FreeOSMemory() // so that the run before does not count toward this one's peak
	stopWatching := watchMemory()
	trainers, updates, err := c.runTrainers(ctx, s, name, timeline)
	peak := stopWatching()
	for _, t := range trainers {
		err = errors.Join(err, t.close())
	}
	if err != nil {
		return result{}, err
	}
	r := summarise(s, trainers, peak)
	r.Updates = updates.result()
	return r, nil
}

var errMeasured = errors.New("every trainer has its figures")

// runTrainers returns the trainers that it opened, even with an error.
func (c *command) runTrainers(ctx context.Context, s setting, name string, timeline *timeline) (trainers []*trainer, updates *stream, err error) {
	for number := range s.trainers {
		t, err := c.newTrainer(ctx, s, number, timeline.track(fmt.Sprintf("%s, trainer %d", name, number)))
		if err != nil {
			return trainers, nil, err
		}
		trainers = append(trainers, t)
	}
	if c.Updates > 0 {
		if updates, err = c.newStream(ctx, trainers[0].source); err != nil {
			return trainers, nil, err
		}
	}
	bar := progress.New(os.Stderr).Start(name, int64(fullProgress*s.trainers))
	defer bar.End()
	ctx, stop := context.WithCancelCause(ctx)
	var running, measuring sync.WaitGroup
	for _, t := range trainers {
		measuring.Add(1)
		measured := sync.OnceFunc(measuring.Done)
		running.Go(func() {
			stop(t.run(ctx, bar, measured))
			measured()
		})
	}
	if updates != nil {
		running.Go(func() { stop(updates.run(ctx)) })
	}
	measuring.Wait()
	stop(errMeasured)
	running.Wait()
	if cause := context.Cause(ctx); !errors.Is(cause, errMeasured) {
		return trainers, nil, cause
	}
	return trainers, updates, nil
}
