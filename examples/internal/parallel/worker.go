// Package parallel is one worker of a data-parallel GraphSAGE job. The model's parameters are one
// row of a synchronous table, whose steps go ahead without the slowest workers.
package parallel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/examples/internal/sage"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/table"
)

// Job holds the flags that all workers must agree on.
type Job struct {
	Feature   string `default:"feat" help:"The node column to read."`
	Label     string `default:"label" help:"The node column to predict."`
	Workers   int    `default:"8" env:"WORLD_SIZE" help:"The number of workers, n."`
	BatchSize int    `default:"128" help:"Seeds per worker and step."`
	Retry     bool   `help:"Try a dropped batch again in the next step, instead of skipping it."`
	OwnPart   bool   `help:"Give each worker the seeds of its own part of the graph."`
	sage.Settings
}

// Batches returns the options of a worker's loader.
func (j *Job) Batches(rank int) loader.Options {
	return loader.Options{
		Seeds: sampler.Split("train"), Layers: j.Layers(), Features: []string{j.Feature}, Labels: []string{j.Label},
		BatchSize: j.BatchSize, Shuffle: true, Seed: j.Seed,
		Rank: rank, WorldSize: j.Workers, OwnPart: j.OwnPart, Workers: 1, Prefetch: 2,
	}
}

// NewModel returns the model at step 0, which is the same in every process.
func (j *Job) NewModel(src *source.Source) (*sage.Model, error) {
	width, noFeature := sage.Width(src.Graph(), j.Feature)
	classes, noLabel := sage.Classes(src.Graph(), j.Label)
	return j.Model(width, classes), cmp.Or(noFeature, noLabel)
}

// Gradient returns the gradient of a batch's loss.
func (j *Job) Gradient(model *sage.Model, batch *blocks.Batch) []float32 {
	pass := model.Forward(batch, sage.MatrixOf(batch.Feature(j.Feature)), sage.Dropout)
	_, gradient := sage.CrossEntropy(pass.Output, batch.Label(j.Label))
	return pass.Backward(gradient)
}

// Worker is one rank of a job. It keeps no state of its own, so one that dies can be started again.
type Worker struct {
	Job
	Rank    int           `env:"RANK" help:"This worker's number, from 0."`
	Backup  int           `help:"How many workers a step does not wait for, b."`
	Table   string        `default:"params" help:"The table of the parameters. A job goes on from the step that it has reached."`
	Timeout time.Duration `default:"60s" help:"Give up when no step closes for so long."`
}

// Hooks lets a caller slow a worker down and watch it. Each field must be set.
type Hooks struct {
	Ready func()                         // is called before the first step
	Pace  func(step int64) time.Duration // the least time that a gradient takes, real compute included
	Done  func(Attempt)
}

// Attempt is a worker's part in one step.
type Attempt struct {
	Step    int64
	Counted bool          // whether the step took this gradient
	Seeds   []int64       // the batch's rows in the split "train"; valid only during Done
	Compute time.Duration // to get the batch and really compute its gradient, waits for a core included
}

// Pull sets the model's parameters to the table's, once that has reached a step. It returns the
// step that they are for, which may be a later one.
func Pull(ctx context.Context, src *source.Source, name string, step int64, model *sage.Model) (int64, error) {
	rows, err := src.Pull(ctx, table.Pull{Table: name, IDs: theRow, MinStep: step})
	model.Params = rows.Float32s()
	return rows.Step, err
}

var theRow = blocks.IDs{Ints: []int64{0}}

// Train takes part in the job until its last step has closed, and returns the final model.
func (w *Worker) Train(ctx context.Context, src *source.Source, hooks Hooks) (*sage.Model, error) {
	model, err := w.NewModel(src)
	if err != nil {
		return nil, err
	}
	l, err := loader.New(src, w.Batches(w.Rank))
	if err != nil {
		return nil, err
	}
	defer l.Close()
	if err := w.join(ctx, src, model); err != nil {
		return nil, err
	}
	hooks.Ready()

	batches, last := feed{loader: l}, int64(w.Epochs*l.Len())
	var attempt Attempt
	step, err := Pull(ctx, src, w.Table, 0, model)
	for next := step; err == nil && step < last; {
		began := time.Now()
		var batch *blocks.Batch
		if batch, err = batches.get(ctx, int(next)); err != nil {
			break
		}
		gradient := w.Gradient(model, batch)
		attempt = Attempt{Step: step, Seeds: batch.InputIndex, Compute: time.Since(began)}
		if attempt.Counted, err = w.offer(ctx, src, step, gradient, began.Add(hooks.Pace(step))); err != nil {
			break
		}
		hooks.Done(attempt)
		step, err = Pull(ctx, src, w.Table, step+1, model)
		if !w.Retry {
			next = step
		} else if attempt.Counted {
			next++
		}
	}
	if err != nil {
		return nil, err
	}
	_, err = src.Push(ctx, table.Push{Table: w.Table, Op: table.Leave, Worker: w.Rank})
	return model, err
}

// join creates the table and offers it the first parameters. Both are harmless if another worker
// came first, or the job is already under way.
func (w *Worker) join(ctx context.Context, src *source.Source, model *sage.Model) error {
	_, err := src.CreateTable(ctx, w.Table, table.Spec{
		DType: blocks.Float32, Shape: []int{len(model.Params)}, Rows: 1,
		Optimizer: &table.Optimizer{Name: "adam", LR: w.LR, WeightDecay: sage.WeightDecay},
		Sync:      &table.Sync{Workers: w.Workers, Backup: w.Backup, Timeout: w.Timeout.Seconds()},
	})
	if err != nil {
		return err
	}
	_, err = src.Push(ctx, table.Push{Table: w.Table, Op: table.Assign, IDs: theRow, Rows: blocks.TensorOf(model.Params), Worker: w.Rank})
	return err
}

// offer pushes a gradient when it is due, and reports whether it counted. If its step closes
// before then, the work is abandoned. A real model would poll closed.Ready between its layers.
func (w *Worker) offer(ctx context.Context, src *source.Source, step int64, gradient []float32, due time.Time) (bool, error) {
	if time.Now().Before(due) {
		closed := src.AwaitStep(ctx, w.Table, step+1)
		defer closed.Cancel()
		select {
		case <-closed.Done():
			_, err := closed.Wait(ctx)
			return false, err
		case <-time.After(time.Until(due)):
		}
	}
	receipt, err := src.Push(ctx, table.Push{
		Table: w.Table, Op: table.Gradient, IDs: theRow, Rows: blocks.TensorOf(gradient), Worker: w.Rank, Step: step,
	})
	return receipt.Accepted, err
}

// feed hands out a loader's batches by number, counted across epochs.
type feed struct {
	loader *loader.Loader
	epoch  *loader.Epoch
	batch  *blocks.Batch // the latest, which is valid until another is asked for
	number int
}

func (f *feed) get(ctx context.Context, number int) (*blocks.Batch, error) {
	if f.batch != nil {
		if number == f.number {
			return f.batch, nil
		}
		f.batch.Release()
	}
	// Any batch can be computed without those before it, so skipping costs nothing.
	if at := (blocks.Position{Epoch: number / f.loader.Len(), Batch: number % f.loader.Len()}); f.batch == nil || at.Batch == 0 || number != f.number+1 {
		f.epoch = f.loader.Resume(ctx, at)
	}
	if f.batch, f.number = <-f.epoch.C, number; f.batch == nil {
		return nil, fmt.Errorf("batch %d: %w", number, cmp.Or(f.epoch.Err(), errors.New("the epoch has ended")))
	}
	return f.batch, nil
}
