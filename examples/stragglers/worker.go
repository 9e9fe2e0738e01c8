package main

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"time"

	"example.com/hopfeed/examples/internal/parallel"
	"example.com/hopfeed/examples/internal/program"
)

// ordersVariable, in the environment, makes this program a worker of a run.
const ordersVariable = "STRAGGLERS_WORKER"

type orders struct {
	URL    string
	Worker parallel.Worker
	Delays delays
}

// worker writes a line when it is ready, starts on reading a byte, and writes each attempt as JSON.
type worker struct{ orders string }

func (w *worker) Run(ctx context.Context) error {
	var o orders
	if err := json.Unmarshal([]byte(w.orders), &o); err != nil {
		return err
	}
	started := make(chan struct{})
	go func() {
		_, _ = os.Stdin.Read(make([]byte, 1))
		close(started)
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1) // the study has ended, however it did
	}()
	src, err := program.Open(ctx, o.URL)
	if err != nil {
		return err
	}
	defer src.Close()
	out := json.NewEncoder(os.Stdout)
	_, err = o.Worker.Train(ctx, src, parallel.Hooks{
		Ready: func() {
			_ = out.Encode("ready")
			<-started
		},
		Pace: func(step int64) time.Duration {
			delay := o.Delays.of(o.Worker.Rank, step)
			if delay == never {
				self, _ := os.FindProcess(os.Getpid())
				_ = self.Kill()
			}
			return delay
		},
		Done: func(attempt parallel.Attempt) { _ = out.Encode(attempt) },
	})
	return err
}
