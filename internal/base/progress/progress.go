// Package progress shows how far long work has come: a bar with the time left on a terminal,
// and a plain line now and then elsewhere. Work that ends quickly shows nothing.
package progress

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// Reporter starts tasks. A nil Reporter, and the nil tasks that it starts, show nothing.
type Reporter struct {
	out      io.Writer
	terminal bool
	delay    time.Duration // before a task first shows, and between plain lines
}

// New returns a reporter that writes to out, usually standard error.
func New(out io.Writer) *Reporter {
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return &Reporter{out: out, terminal: true, delay: 200 * time.Millisecond}
	}
	return &Reporter{out: out, delay: 2 * time.Second}
}

// Task is one stretch of work. It is safe for concurrent use.
type Task struct {
	reporter *Reporter
	name     string
	total    int64
	started  time.Time

	mu    sync.Mutex
	done  int64
	shown time.Time // zero until the task first shows
	bar   *progressbar.ProgressBar
}

// Start begins a task of total units; a total of 0 or less means that it is not known.
func (r *Reporter) Start(name string, total int64) *Task {
	if r == nil {
		return nil
	}
	return &Task{reporter: r, name: name, total: total, started: time.Now()}
}

// Add records n more units of work.
func (t *Task) Add(n int64) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.done += n
	elapsed := time.Since(t.started)
	switch {
	case elapsed < t.reporter.delay:
	case t.reporter.terminal:
		t.draw(elapsed)
	case time.Since(t.shown) >= max(t.reporter.delay, elapsed/4): // long tasks must not flood a log
		t.shown = time.Now()
		fmt.Fprintf(t.reporter.out, "%s: %s\n", t.name, t.status(elapsed))
	}
}

func (t *Task) status(elapsed time.Duration) string {
	if t.total <= 0 || t.done <= 0 {
		return elapsed.Round(time.Second).String() + " so far"
	}
	share := min(1, float64(t.done)/float64(t.total))
	left := time.Duration(float64(elapsed) * (1 - share) / share)
	return fmt.Sprintf("%.0f%%, %s left", 100*share, left.Round(time.Second))
}

func (t *Task) draw(elapsed time.Duration) {
	if time.Since(t.shown) < 100*time.Millisecond {
		return
	}
	t.shown = time.Now()
	if t.total <= 0 {
		fmt.Fprintf(t.reporter.out, "\r\x1b[K%s: %s", t.name, t.status(elapsed))
		return
	}
	if t.bar == nil {
		t.bar = progressbar.NewOptions64(t.total, progressbar.OptionSetWriter(t.reporter.out),
			progressbar.OptionSetDescription(t.name), progressbar.OptionSetWidth(24), progressbar.OptionSetPredictTime(true))
	}
	_ = t.bar.Set64(min(t.done, t.total-1)) // a broken terminal must not stop the work
}

// End clears the task's bar. Call it whether or not the work succeeded.
func (t *Task) End() {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.reporter.terminal && !t.shown.IsZero() {
		fmt.Fprint(t.reporter.out, "\r\x1b[K")
	}
}

// Write counts p as work done.
func (t *Task) Write(p []byte) (int, error) {
	t.Add(int64(len(p)))
	return len(p), nil
}

// Note tells the user something that is no error.
func (r *Reporter) Note(text string) {
	if r != nil {
		fmt.Fprintln(r.out, "note:", text)
	}
}
