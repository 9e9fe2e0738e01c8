package updates

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/dataset/live"
	"example.com/hopfeed/internal/tables/journal"
)

// files is the log of a single server: journals that are named for the position of their first
// record. A position counts the updates before it.
//
//	record = nanoseconds since 1970 (8 bytes), the update as MessagePack
type files struct {
	graph *Graph

	mu      sync.Mutex // puts the appends in order
	sealed  []segment
	open    segment
	journal *journal.Journal // of open
	next    int64            // position
	applied int64            // version, which may be unpublished

	mark sync.Mutex // guards what status reads, which must not wait for a disk
	Status
}

type segment struct{ first, bytes int64 }

const (
	segmentSuffix = ".updates"
	timeBytes     = 8
)

func (f *files) path(s segment) string {
	return filepath.Join(f.graph.folder.Dir, fmt.Sprintf("%020d%s", s.first, segmentSuffix))
}

// openFiles applies what the last compaction has not covered.
func openFiles(ctx context.Context, g *Graph) (log, error) {
	entries, err := os.ReadDir(g.folder.Dir)
	if err != nil {
		return nil, err
	}
	f, from := &files{graph: g, applied: g.Stats().Version}, g.Stats().Position
	for _, entry := range entries {
		name, isSegment := strings.CutSuffix(entry.Name(), segmentSuffix)
		first, err := strconv.ParseInt(name, 10, 64)
		if !isSegment || err != nil {
			continue
		}
		if first > max(f.next, from) {
			return nil, f.missing(max(f.next, from), first)
		}
		if f.journal != nil {
			f.sealed = append(f.sealed, f.open)
		}
		f.open, f.next = segment{first: first}, first
		if f.journal, err = journal.Open(f.path(f.open), func(record []byte) error {
			f.open.bytes += int64(len(record))
			if f.next++; f.next <= from {
				return nil
			}
			return f.replay(ctx, record)
		}); err != nil {
			return nil, fmt.Errorf("the log of updates: %w", err)
		}
		f.Bytes += f.open.bytes
	}
	if f.next < from {
		return nil, f.missing(f.next, from)
	}
	if f.journal == nil {
		err = f.startSegment()
	}
	if err == nil {
		err = f.trim(g.Stats().Position)
	}
	if err != nil {
		return nil, err
	}
	g.publish(f.applied)
	return f, nil
}

func (f *files) missing(from, to int64) error {
	return fault.New(fault.Corrupt, "the log in %s lacks its updates %d to %d: a file there is missing or damaged", f.graph.folder.Dir, from+1, to)
}

func (f *files) replay(ctx context.Context, record []byte) error {
	g := f.graph
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if g.Stats().Memory >= g.options.Memory { // the budget may have been larger
		g.Publish(f.applied)
		if err := g.Store.Compact(ctx); err != nil {
			return err
		}
	}
	update, err := g.decode(record[min(timeBytes, len(record)):])
	if err == nil {
		var receipt graph.Receipt
		receipt, err = g.Apply(update, live.Stamp{Time: time.Unix(0, int64(binary.LittleEndian.Uint64(record))), Position: f.next}, nil)
		f.applied = receipt.Version
	}
	if err != nil {
		return fmt.Errorf("update %d cannot be applied again: %w", f.next, err)
	}
	return nil
}

// startSegment has later records go to a new file. On an error they go on in the old one.
func (f *files) startSegment() error {
	next := segment{first: f.next}
	err := journal.Write(f.path(next), func(journal.Emit) error { return nil }, nil)
	var opened *journal.Journal
	if err == nil {
		opened, err = journal.Open(f.path(next), nil)
	}
	if err != nil {
		_ = os.Remove(f.path(next)) // mostly it is not there
		return err
	}
	if f.journal != nil {
		f.sealed = append(f.sealed, f.open)
	}
	f.open, f.journal = next, opened
	return nil
}

func (f *files) submit(_ context.Context, update *graph.Update, message []byte) (graph.Receipt, error) {
	receipt, written, err := f.append(update, message)
	if err == nil {
		err = f.sync(written) // a repeat waits too: its first copy may still be on the way to disk
	}
	if err != nil {
		return graph.Receipt{}, err
	}
	f.graph.publish(receipt.Version)
	return receipt, nil
}

func (f *files) append(update *graph.Update, message []byte) (graph.Receipt, *journal.Journal, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.status().Unwritable; err != nil {
		return graph.Receipt{}, nil, err
	}
	now, before, applied := time.Now(), f.next, false
	defer func() {
		if f.next > before && !applied { // later updates would get other versions after a restart
			_ = f.fail(errors.New("an update was stored and could not be applied"))
		}
	}()
	receipt, err := f.graph.Apply(update, live.Stamp{Time: now, Position: f.next + 1}, func() error {
		if err := f.journal.Append(binary.LittleEndian.AppendUint64(nil, uint64(now.UnixNano())), message); err != nil {
			if f.journal.Err() != nil {
				return f.fail(err)
			}
			return fmt.Errorf("the update could not be stored under --state, and was not applied: %w", err)
		}
		bytes := int64(timeBytes + len(message))
		f.next, f.open.bytes = f.next+1, f.open.bytes+bytes
		f.count(bytes)
		return nil
	})
	f.applied, applied = max(f.applied, receipt.Version), err == nil
	return receipt, f.journal, err
}

func (f *files) sync(written *journal.Journal) error {
	if err := written.Sync(); err != nil {
		return f.fail(err)
	}
	return nil
}

// fail stops all updates, since only a restart can tell which ones the disk has.
func (f *files) fail(cause error) error {
	f.mark.Lock()
	defer f.mark.Unlock()
	f.Unwritable = fault.New(fault.Unavailable, "the log under --state has failed, so no update is taken until a restart: %w", cause)
	f.Broken = f.Unwritable
	return f.Broken
}

func (f *files) count(bytes int64) {
	f.mark.Lock()
	defer f.mark.Unlock()
	f.Bytes += bytes
}

// seal ends the open segment at a published version, so that the compaction covers all of it.
func (f *files) seal() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.next == f.open.first {
		return nil
	}
	if err := f.sync(f.journal); err != nil {
		return err
	}
	f.graph.Publish(f.applied)
	return f.startSegment()
}

func (f *files) trim(position int64) error {
	for {
		f.mu.Lock()
		segments := append(slices.Clone(f.sealed), f.open)
		f.mu.Unlock()
		if len(segments) == 1 || segments[1].first > position {
			return nil
		}
		if err := os.Remove(f.path(segments[0])); err != nil { // which is slow, so writers go on meanwhile
			return err
		}
		f.count(-segments[0].bytes)
		f.mu.Lock()
		f.sealed = f.sealed[1:]
		f.mu.Unlock()
	}
}

func (f *files) status() Status {
	f.mark.Lock()
	defer f.mark.Unlock()
	return f.Status
}

func (f *files) close() error { return f.journal.Close() }
