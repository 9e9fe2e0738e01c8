package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/hopfeed/examples/internal/parallel"
	"example.com/hopfeed/examples/internal/sage"
)

// result is what one run measured.
type result struct {
	trial
	Curve   []point
	Stalled string // the error, if the job stopped for want of a worker

	Accuracy    float64 // on "test", at the end
	BatchesUsed float64 // the share of all workers' batches that counted
	NodesUsed   float64 // the share of the training nodes that counted at least once
	Compute     float64 // a worker's real compute, as a share of the step time within which it hides
	Overhead    float64 // the share of the time that the injected delays do not explain
}

// point is the state of a run, taken twice an epoch.
type point struct{ Epochs, Seconds, Validation float64 }

func (r *result) last() point { return r.Curve[len(r.Curve)-1] }

func (r *result) secondsPerEpoch() float64 { return r.last().Seconds / r.last().Epochs }

func (r *result) outcome() string {
	if r.Stalled != "" {
		return "stalled: " + r.Stalled
	}
	return fmt.Sprintf("%.2f s per epoch, accuracy %.4f, overhead %.1f%%", r.secondsPerEpoch(), r.Accuracy, 100*r.Overhead)
}

// snapshot is scored after its run, so that scoring takes no time from the workers.
type snapshot struct {
	step    int64
	elapsed time.Duration
	model   sage.Model
}

// run starts a job's workers, watches it to its end and fills in r.
func (s *study) run(ctx context.Context, r *result, epochSteps int) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	o := orders{
		URL:    s.url,
		Worker: parallel.Worker{Job: s.Job, Backup: r.Backup, Table: r.String(), Timeout: 2*longestDelay*s.StepTime + 2*time.Second},
		Delays: delays{r.trial, s.StepTime, s.Workers, int64(s.Epochs * epochSteps)},
	}
	o.Worker.Seed = r.Seed
	job, stop := context.WithCancel(ctx)
	group, job := errgroup.WithContext(job)
	defer func() { stop(); _ = group.Wait() }()

	workers := make([]*process, s.Workers)
	for rank := range workers {
		o.Worker.Rank = rank
		p, err := start(job, o)
		if err != nil {
			return err
		}
		workers[rank] = p
		group.Go(func() error {
			// A run with a death is judged by its steps: without backups, all workers give up.
			if err := p.collect(); err != nil && r.Straggler != "dies" {
				return fmt.Errorf("worker %d: %w", rank, err)
			}
			return nil
		})
	}
	for _, p := range workers {
		if _, err := io.WriteString(p.input, "\n"); err != nil {
			return err
		}
	}
	snapshots, err := s.watch(job, o, epochSteps)
	switch {
	case err == nil:
		err = group.Wait()
	case job.Err() != nil:
		err = context.Cause(job)
	case r.Straggler == "dies" && r.Backup == 0:
		r.Stalled, err = err.Error(), nil
		stop()
		_ = group.Wait()
	}
	if err != nil {
		return err
	}
	if err := s.tables.DropTable(ctx, o.Worker.Table); err != nil {
		return err
	}
	s.account(r, workers, o.Delays, snapshots[len(snapshots)-1])
	return s.score(ctx, r, snapshots, epochSteps)
}

// watch copies the parameters at the start and twice an epoch, until the last step or an error.
func (s *study) watch(ctx context.Context, o orders, epochSteps int) ([]snapshot, error) {
	began := time.Now()
	model, err := o.Worker.NewModel(s.src)
	snapshots := []snapshot{{model: *model}}
	for half := 1; err == nil && half <= 2*s.Epochs; half++ {
		var step int64
		if step, err = parallel.Pull(ctx, s.tables, o.Worker.Table, int64((half*epochSteps+1)/2), model); err == nil {
			snapshots = append(snapshots, snapshot{step, time.Since(began), *model})
		}
	}
	return snapshots, err
}

// account says how much of the data a run used, and where its time went.
func (s *study) account(r *result, workers []*process, delays delays, end snapshot) {
	var attempts, counted float64
	var compute time.Duration
	used := map[int64]bool{}
	for _, p := range workers {
		for _, attempt := range p.attempts {
			attempts, compute = attempts+1, compute+attempt.Compute
			if attempt.Counted && attempt.Step < end.step {
				counted++
				for _, seed := range attempt.Seeds {
					used[seed] = true
				}
			}
		}
	}
	if end.step == 0 {
		return
	}
	train, _ := s.src.Graph().Splits("train")
	r.BatchesUsed = counted / float64(end.step) / float64(s.Workers)
	r.NodesUsed = float64(len(used)) / float64(len(train[0].Rows))
	r.Compute = compute.Seconds() / attempts / s.StepTime.Seconds()
	r.Overhead = 1 - delays.ideal(end.step).Seconds()/end.elapsed.Seconds()
}

func (s *study) score(ctx context.Context, r *result, snapshots []snapshot, epochSteps int) (err error) {
	for _, shot := range snapshots {
		p := point{Epochs: float64(shot.step) / float64(epochSteps), Seconds: shot.elapsed.Seconds()}
		if p.Validation, err = shot.model.Accuracy(ctx, s.src, "valid", s.Feature, s.Label); err != nil {
			return err
		}
		r.Curve = append(r.Curve, p)
	}
	r.Accuracy, err = snapshots[len(snapshots)-1].model.Accuracy(ctx, s.src, "test", s.Feature, s.Label)
	return err
}

// process is a worker as the study sees it.
type process struct {
	command  *exec.Cmd
	input    io.Writer
	output   *json.Decoder
	stderr   bytes.Buffer
	attempts []parallel.Attempt
}

// start returns a worker that is ready for its first step.
func start(ctx context.Context, o orders) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(o)
	if err != nil {
		return nil, err
	}
	p := &process{command: exec.CommandContext(ctx, self)}
	p.command.Env = slices.Concat(os.Environ(), []string{ordersVariable + "=" + string(text), "GOMAXPROCS=1"})
	p.command.Stderr = &p.stderr
	if p.input, err = p.command.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := p.command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	if p.output = json.NewDecoder(output); p.output.Decode(new(string)) != nil {
		return nil, fmt.Errorf("worker %d did not start: %w", o.Worker.Rank, p.collect())
	}
	return p, nil
}

// collect reads the worker's attempts until it ends.
func (p *process) collect() error {
	for {
		var attempt parallel.Attempt
		if p.output.Decode(&attempt) != nil {
			break
		}
		p.attempts = append(p.attempts, attempt)
	}
	if err := p.command.Wait(); err != nil {
		return fmt.Errorf("%w: %s", err, bytes.TrimSpace(p.stderr.Bytes()))
	}
	return nil
}
