package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"example.com/hopfeed/loader"
)

// timeline streams events in Chrome's trace format, which Perfetto reads. A nil timeline, and
// the nil tracks that it gives, record nothing.
type timeline struct {
	file  *os.File
	began time.Time

	mu     sync.Mutex
	out    *bufio.Writer // keeps its first error for close
	events int
	tracks int
}

type event struct {
	Name     string         `json:"name"`
	Phase    string         `json:"ph"`
	Process  int            `json:"pid"`
	Thread   int            `json:"tid"`
	Start    int64          `json:"ts"` // microseconds
	Duration int64          `json:"dur"`
	Args     map[string]any `json:"args,omitempty"`
}

func newTimeline(path string) (*timeline, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	t := &timeline{file: file, began: time.Now(), out: bufio.NewWriter(file)}
	fmt.Fprint(t.out, `{"traceEvents":[`)
	return t, nil
}

func (t *timeline) write(e event) {
	text, _ := json.Marshal(e) // an event holds only text and integers
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.events++; t.events > 1 {
		fmt.Fprint(t.out, ",")
	}
	fmt.Fprintf(t.out, "\n%s", text)
}

func (t *timeline) close() error {
	fmt.Fprint(t.out, "\n]}\n")
	return errors.Join(t.out.Flush(), t.file.Close())
}

// track shows one trainer: a row for the consumer, and one for each batch in progress.
type track struct {
	*timeline
	process   int
	busyUntil []time.Time // by row of batches
}

const consumerRow, firstBatchRow = 0, 1

func (t *timeline) track(name string) *track {
	if t == nil {
		return nil
	}
	t.tracks++
	k := &track{timeline: t, process: t.tracks}
	k.label("process_name", consumerRow, name+", process") // Perfetto appends the number
	k.label("thread_name", consumerRow, "consumer")
	return k
}

// thread numbers rows across tracks, since Perfetto takes equal numbers for one thread.
func (k *track) thread(row int) int { return k.process<<16 + row }

func (k *track) label(kind string, row int, name string) {
	k.write(event{Name: kind, Phase: "M", Process: k.process, Thread: k.thread(row), Args: map[string]any{"name": name}})
}

func (k *track) span(name string, row int, s loader.Span, args map[string]any) {
	start, end := s.Start.Sub(k.began).Microseconds(), s.End.Sub(k.began).Microseconds()
	k.write(event{Name: name, Phase: "X", Process: k.process, Thread: k.thread(row), Start: start, Duration: end - start, Args: args})
}

func (k *track) addStep(wait time.Duration, compute loader.Span) {
	if k != nil {
		k.span("wait", consumerRow, loader.Span{Start: compute.Start.Add(-wait), End: compute.Start}, nil)
		k.span("compute", consumerRow, compute, nil)
	}
}

func (k *track) addBatch(t loader.Timeline) {
	if k == nil {
		return
	}
	free := slices.IndexFunc(k.busyUntil, t.Sampling.Start.After)
	if free < 0 {
		free, k.busyUntil = len(k.busyUntil), append(k.busyUntil, time.Time{})
		k.label("thread_name", firstBatchRow+free, fmt.Sprint("batches ", free))
	}
	k.busyUntil[free] = t.Features.End
	args := map[string]any{"epoch": t.Epoch, "batch": t.Batch}
	k.span("sampling", firstBatchRow+free, t.Sampling, args)
	k.span("features", firstBatchRow+free, t.Features, args)
	for _, wait := range t.Network {
		k.span("network", firstBatchRow+free, wait, args)
	}
	for _, wait := range t.Disk {
		k.span("disk", firstBatchRow+free, wait, args)
	}
}
