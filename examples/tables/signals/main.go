// Command signals updates features from a background goroutine while pulls overlap with compute.
//
// Other workers push signals for nodes into a table. This worker's background goroutine hears of
// those for its own nodes and adds them to the nodes' features, and the training loop reads the
// features meanwhile.
//
//	hopfeed generate demo --nodes 2000
//	go run ./examples/tables/signals demo    # or the URL of: hopfeed serve demo --mutable feat
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/client"
	"example.com/hopfeed/examples/internal/program"
	"example.com/hopfeed/source"
	"example.com/hopfeed/table"
)

const senders, signalsEach = 3, 50

type command struct {
	Data string `arg:"" help:"A data set's folder, or the URL of a server."`
}

func main() { program.Main("Update features while pulls overlap with compute.", new(command)) }

func (c *command) Run(ctx context.Context) error {
	src, err := client.Open(ctx, c.Data, client.Options{Tables: table.Options{Mutable: []string{"feat"}}})
	if err != nil {
		return err
	}
	return errors.Join(run(ctx, src), src.Close())
}

func run(ctx context.Context, src *source.Source) (err error) {
	mine, err := src.OwnedIDs("", 0)
	if err != nil {
		return err
	}
	mine = mine.Slice(0, min(mine.Len(), 16))
	before, err := src.Pull(ctx, table.Pull{Table: "feat", IDs: mine})
	if err != nil {
		return err
	}
	inbox := "signals-" + rand.Text()
	if _, err := src.CreateTable(ctx, inbox, table.Spec{DType: blocks.Float32, Shape: before.Shape[1:]}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, src.DropTable(context.WithoutCancel(ctx), inbox)) }()
	changes, err := src.Subscribe(ctx, inbox)
	if err != nil {
		return err
	}
	defer changes.Close()

	workers, working := errgroup.WithContext(ctx)
	for range senders { // on other machines, each of these would have a source of its own
		workers.Go(func() error {
			signal := blocks.TensorOf(slices.Repeat([]float32{1}, before.Width()))
			for i := range signalsEach {
				src.PushAsync(working, table.Push{Table: inbox, Op: table.Add, IDs: mine.Slice(i%mine.Len(), i%mine.Len()+1), Rows: signal})
			}
			return src.Flush(working)
		})
	}
	received := make(chan struct{})
	workers.Go(func() error {
		defer close(received)
		return receive(working, src, inbox, changes, mine)
	})
	workers.Go(func() error { return train(working, src, mine, received) })
	if err := workers.Wait(); err != nil {
		return err
	}

	after, err := src.Pull(ctx, table.Pull{Table: "feat", IDs: mine})
	if err == nil {
		fmt.Printf("%d signals sent; the features took in %.0f\n", senders*signalsEach, firstElements(after)-firstElements(before))
	}
	return err
}

// receive moves signals from the inbox into the features, until all have come.
func receive(ctx context.Context, src *source.Source, inbox string, changes *source.Subscription, mine blocks.IDs) error {
	for moved := 0.0; moved < senders*signalsEach; {
		var change table.Change
		select {
		case change = <-changes.C:
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := changes.Err(); err != nil {
			return err
		}
		if change.Lost { // too far behind to know which rows changed
			change.IDs = mine
		}
		signals, err := src.Pull(ctx, table.Pull{Table: inbox, IDs: change.IDs})
		if err != nil {
			return err
		}
		if firstElements(signals) == 0 { // taken already, or this goroutine's own push below
			continue
		}
		moved += firstElements(signals)
		src.PushAsync(ctx, table.Push{Table: "feat", Op: table.Add, IDs: change.IDs, Rows: signals.Tensor})
		// That push has its own copy. Subtracting what was read leaves signals that came since.
		values := signals.Float32s()
		for i := range values {
			values[i] = -values[i]
		}
		src.PushAsync(ctx, table.Push{Table: inbox, Op: table.Add, IDs: change.IDs, Rows: signals.Tensor})
	}
	return src.Flush(ctx)
}

// train computes on one pull while the next is on its way.
func train(ctx context.Context, src *source.Source, mine blocks.IDs, stop <-chan struct{}) error {
	pull := table.Pull{Table: "feat", IDs: mine}
	next, steps, mean := src.PullAsync(ctx, pull), 0, 0.0
	for {
		select {
		case <-stop:
			next.Cancel()
			fmt.Printf("%d steps ran meanwhile; the last saw a mean of %.2f\n", steps, mean)
			return nil
		case <-next.Done():
		}
		rows, err := next.Wait(ctx)
		if err != nil {
			return err
		}
		next = src.PullAsync(ctx, pull)
		steps, mean = steps+1, firstElements(rows)/float64(rows.Rows())
	}
}

// firstElements sums the first element of each row.
func firstElements(rows table.Rows) (sum float64) {
	for i := range rows.Rows() {
		sum += rows.Float(i * rows.Width())
	}
	return sum
}
