// Package tabular reads the files that people have (delimited text, Parquet and NumPy, packed
// or in shards) as tables of typed columns, in bounded memory.
//
// Reading has two steps. [Reader.Open] looks at the first rows and settles what each column is.
// [Table.Load] then reads all of them. In between, a caller that has opened all its files can
// tell each whether its ids are text.
package tabular

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"sort"
	"strings"
	"sync"

	"example.com/hopfeed/internal/base/progress"
	"example.com/hopfeed/internal/base/spool"
	"example.com/hopfeed/internal/ingest/schema"
)

// Role says what a file is for, and so which of its columns hold ids.
type Role int

// The roles.
const (
	EdgeList Role = iota // two keys: source and destination
	NodeList             // one key
	NodeData             // one key if the file has one, else none
	Plain                // no key, or those that Hints.Keys names
	Members              // the members of a split: one key or a mask, or a pair of keys
)

// Reader opens tables. Its tables are valid until Close.
type Reader struct {
	Context  context.Context
	Scratch  *spool.Store
	Workers  int
	Progress *progress.Reporter
	Stdin    io.Reader
	// Preview makes Load stop after the first rows.
	Preview bool

	opened   []*content
	archives map[string][]file
	bucket   *inBucket
	task     *progress.Task
}

// previewRows is how many rows settle a column's type, and how many a preview loads.
const previewRows = 10_000

// Close closes all files.
func (r *Reader) Close() {
	for _, c := range slices.Backward(r.opened) {
		c.close()
	}
}

// Table is the rows of a file, or of its shards in turn.
type Table struct {
	Name    string
	Keys    []*Column
	Columns []*Column // the others
	Rows    int64
	// ShortRows counts the rows that stopped short of the header.
	ShortRows int64
	// Partial says that a preview left rows unread.
	Partial bool
	Claims
	// Samples has some of the ids in a text file.
	Samples []string
	// Notes says what was understood, and Warnings what the user should look at.
	Notes, Warnings []string
	// MayHaveHeader says that the first row was read as data, though it could be a header.
	MayHaveHeader bool

	reader  *Reader
	role    Role
	hints   Hints
	fields  []*Column // in the order of the file
	folders []*Column // those whose values are in the shards' paths
	first   *content
	shards  []file // those after it
	text    *textLayout
	load    func(*content) error
	marks   []mark

	loadAll  func() error
	reopen   func(Hints) (*Table, error)
	textKeys []bool
	sharded  bool
	hasLines bool // places are lines, not rows

	storing         sync.Mutex
	store, keyStore *spool.Spool
}

// mark says where some rows came from: row+i from line+i×step.
type mark struct {
	row, line, step int64
	file            string
}

// Where names the place of a row in the input.
func (t *Table) Where(row int64) string { return t.place(t.marks, row) }

func (t *Table) place(marks []mark, row int64) string {
	i := sort.Search(len(marks), func(i int) bool { return marks[i].row > row }) - 1
	if i < 0 {
		return t.Name
	}
	m := marks[i]
	if t.hasLines {
		return atLine(m.file, m.line+(row-m.row)*m.step)
	}
	return fmt.Sprintf("%s, row %d", m.file, m.line+row-m.row)
}

func (r *Reader) newTable(name string, role Role, hints Hints) *Table {
	return &Table{Name: name, reader: r, role: role, hints: hints, store: r.Scratch.New(), keyStore: r.Scratch.New()}
}

func atLine(name string, line int64) string { return fmt.Sprintf("%s, line %d", name, line) }

// Open looks at the start of the table that the paths hold together.
func (r *Reader) Open(paths []string, role Role, hints Hints) (*Table, error) {
	t := r.newTable(strings.Join(paths, " + "), role, hints)
	t.loadAll, t.reopen = t.loadShards, func(hints Hints) (*Table, error) { return r.Open(paths, role, hints) }
	for _, path := range paths {
		files, err := r.find(path)
		if err == nil {
			files, err = r.currentFiles(path, withinGlob(path, files))
		}
		if err != nil {
			return nil, err
		}
		t.shards = append(t.shards, files...)
	}
	for t.first == nil {
		c, err := t.nextShard()
		if err != nil {
			return nil, err
		}
		t.first, t.Notes = c, []string{strings.TrimPrefix(c.compression+" "+string(c.format), " ")}
		switch c.format {
		case textFormat:
			err = t.openText(c)
		case parquetFormat:
			err = t.openParquet(c)
		default:
			err = t.openArrays(c)
		}
		if err != nil {
			return nil, err
		}
	}
	if t.sharded = len(t.shards) > 0; t.sharded {
		t.note("%d shards", 1+len(t.shards))
	}
	return t, nil
}

func (t *Table) note(format string, args ...any) {
	t.Notes = append(t.Notes, fmt.Sprintf(format, args...))
}

func (t *Table) warn(format string, args ...any) {
	t.Warnings = append(t.Warnings, t.Name+": "+fmt.Sprintf(format, args...))
}

// nextShard opens the next file. An archive stands for its members.
func (t *Table) nextShard() (*content, error) {
	for {
		c, err := t.reader.open(t.shards[0])
		if t.shards = t.shards[1:]; err != nil || c.format != zipFormat {
			return c, err
		}
		if c.members, err = t.reader.unzip(c); err != nil || areArrays(c.members) {
			c.format = npzFormat
			return c, err
		}
		if strings.Count(c.name, "/")-strings.Count(t.Name, "/") > 32 {
			return nil, fmt.Errorf("%s: archives are nested too deep", t.Name)
		}
		t.shards = slices.Concat(c.members, t.shards)
	}
}

// Load reads the rows. textKeys says which keys are text, whatever they look like.
func (t *Table) Load(textKeys ...bool) error {
	t.textKeys = textKeys
	for i, key := range t.Keys {
		if i < len(textKeys) && textKeys[i] && key.kind != booleanKind {
			key.wanted = schema.Category
		}
	}
	if err := t.loadAll(); err != nil {
		return err
	}
	for _, c := range slices.Concat(t.Keys, t.Columns) {
		if c.absent > 0 && !c.mayTurnText() {
			return fmt.Errorf("%s, %s: every list is empty; leave them out with --skip-column %q", t.Name, c.title(), c.Name)
		} else if c.mixed = c.mixed || c.absent > 0; c.mixed {
			continue
		} else if err := c.finish(); err != nil {
			return err
		}
	}
	return cmp.Or(t.checkCounts(), t.rereadMixed())
}

func (t *Table) loadShards() (err error) {
	total := t.first.packedSize
	for _, shard := range t.shards {
		total += shard.size
	}
	r := t.reader
	r.task = r.Progress.Start("reading "+path.Base(t.Name), total)
	defer func() { r.task.End(); r.task = nil }()

	for c := t.first; ; {
		before := t.Rows
		if err := t.load(c); err != nil {
			return err
		}
		if err := t.addFolderValues(c.file, t.Rows-before); err != nil {
			return err
		}
		if t.Partial = t.Partial || r.Preview && len(t.shards) > 0; t.Partial || len(t.shards) == 0 {
			break
		}
		if c, err = t.nextShard(); err != nil {
			return err
		}
		if c.format != t.first.format {
			return fmt.Errorf("%s (%s) cannot be a shard beside %s (%s); choose the files with a glob", c.name, c.format, t.first.name, t.first.format)
		}
	}
	return nil
}

// IsText reports whether the files are text, which says nothing of its numbers' precision.
func (t *Table) IsText() bool { return t.text != nil }

// Release frees the rows. The columns can no longer be read.
func (t *Table) Release() {
	t.store.Close()
	t.ReleaseKeys()
}

// ReleaseKeys is Release for the keys alone.
func (t *Table) ReleaseKeys() { t.keyStore.Close() }
