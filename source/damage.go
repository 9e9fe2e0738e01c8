package source

import (
	"errors"
	"sync"
	"time"

	"example.com/hopfeed/internal/base/fault"
)

const (
	// A call that has panicked waits this long for the checksums. On a large data set, later calls
	// get the result.
	damageCheckWait = 2 * time.Second
	// Files that have passed are not read again sooner, however often a bug is hit.
	damageCheckInterval = time.Minute
)

// damageCheck tells a panic that damaged files have caused from a bug. The hot loops trust what they
// read, so only the checksums can tell.
type damageCheck struct {
	mu     sync.Mutex
	done   chan struct{} // closed when the latest check has ended; nil before the first
	passed time.Time     // when it did so without a finding
	found  error         // names the damaged file
}

func (d *damageCheck) finding() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.found
}

// blameDamage replaces the error of a panic by one that names a damaged file, if there is one. The
// caller is inside reading.
func (s *Source) blameDamage(err error) error {
	if crash, ok := errors.AsType[*fault.Error](err); !ok || crash.Stack == nil {
		return err
	}
	select {
	case <-s.checkForDamage():
	case <-time.After(damageCheckWait):
	}
	if found := s.damage.finding(); found != nil {
		return found
	}
	return err
}

// checkForDamage starts to verify the files, unless that is under way or was done lately.
func (s *Source) checkForDamage() (done <-chan struct{}) {
	d := &s.damage
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.done == nil || !d.passed.IsZero() && time.Since(d.passed) > damageCheckInterval {
		d.done, d.passed = make(chan struct{}), time.Time{}
		s.inBackground(func() {
			err := fault.Guard(func() error { return s.graph.Verify(s.life, nil) })
			d.mu.Lock()
			defer d.mu.Unlock()
			if close(d.done); fault.CodeOf(err) == fault.Corrupt {
				d.found = err
			} else {
				d.passed = time.Now()
			}
		})
	}
	return d.done
}

func (s owner) CheckFiles() error {
	if found := s.damage.finding(); found != nil {
		return found
	}
	return s.graph.CheckFiles()
}
