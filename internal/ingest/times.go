package ingest

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/ingest/schema"
	"example.com/hopfeed/internal/ingest/tabular"
)

// timeName is the column that holds the time of a table or split.
const timeName = "time"

// Numbers from 1973 to 2286 as seconds since 1970 are taken for that. Years, days and
// milliseconds lie outside.
const earliestSeconds, latestSeconds = 1e8, 1e10

// timePath leads from a table's rows, through any references, to the column that has their time.
type timePath struct {
	refs   []*reference
	owner  *table
	column string
}

func (t *table) findTime() (err error) {
	if t.spec.Time != "" {
		t.time, err = t.ownTime(nil)
	}
	return err
}

// ownTime returns the path to the table's time, on which that of the waiting tables depends.
func (t *table) ownTime(waiting []*table) (*timePath, error) {
	if i := slices.Index(waiting, t); i >= 0 {
		var steps []string
		for _, t := range waiting[i:] {
			steps = append(steps, fmt.Sprintf("%s takes %q", t.title(), t.spec.Time))
		}
		return nil, fmt.Errorf("the inherited times form a cycle: %s; give one of them a column of its own", strings.Join(steps, ", "))
	}
	return t.timeAt(t.spec.Time, append(waiting, t))
}

// timeAt resolves a column's name, or REFERENCE.NAME. After a reference, "time" is the target's own
// time, however it got it.
func (t *table) timeAt(name string, waiting []*table) (*timePath, error) {
	if column := t.heading(name); column != "" {
		return &timePath{owner: t, column: column}, nil
	} else if name == timeName+"_" && t.heading(timeName) != "" {
		return t.timeAt(timeName, waiting)
	}
	for _, r := range t.refs {
		rest, ok := strings.CutPrefix(name, r.Name+".")
		if !ok {
			continue
		}
		var path *timePath
		var err error
		if its := r.target.spec.Time; its != "" && (rest == timeName || r.target.heading(rest) == "" && strings.HasSuffix("."+its, "."+rest)) {
			path, err = r.target.ownTime(waiting)
		} else {
			path, err = r.target.timeAt(rest, waiting)
		}
		if err == nil {
			path.refs = slices.Insert(path.refs, 0, r)
		}
		return path, err
	}
	return nil, fmt.Errorf("the time %q is no column of %s, nor REFERENCE.COLUMN for one of its references; it has %.40q", name, t.title(), t.Names())
}

// clock is a column of times as it was read.
type clock struct {
	*tabular.Column
	sheet     *sheet
	fractions bool
	low, high float64
	empty     int64
	anEmpty   int64 // the first row without a time
}

// readClock surveys a sheet's column of times, and refuses one that holds anything else.
func (im *importer) readClock(s *sheet, name string) (_ *clock, err error) {
	c := &clock{Column: s.column(name), sheet: s, low: math.Inf(1), high: math.Inf(-1)}
	if c.Column == nil { // it is a key, or skipped
		wanted := s.hints.ColumnType[name]
		if c.Column, err = im.readAgain(s, name, strings.TrimPrefix(wanted, schema.Category)); err != nil {
			return nil, err
		}
	}
	if c.IsText() { // the reader then names the first value that is no time
		wanted := schema.Date
		if first, _ := c.Texts().Append(nil, 0); isNumber(first) {
			wanted = blocks.Float64.String()
		}
		if c.Column, err = im.readAgain(s, name, wanted); err != nil {
			return nil, err
		}
	}
	if c.Width() != 1 || c.DType == blocks.Bool {
		return nil, fmt.Errorf("column %q cannot be a time: it holds lists, or true and false", name)
	}
	values := make([]float64, min(blockRows, s.Rows))
	return c, im.eachBlock(s.Rows, blockRows, func(first int64, n int) error {
		err := c.Floats(first, values[:n])
		for i, v := range values[:n] {
			if v-v != 0 {
				if c.empty++; c.empty == 1 {
					c.anEmpty = first + int64(i)
				}
				continue
			}
			if v < c.low || v > c.high {
				c.low, c.high = min(c.low, v), max(c.high, v)
			}
			c.fractions = c.fractions || c.DType.IsFloat() && float64(int64(v)) != v
		}
		return err
	})
}

func isNumber(text []byte) bool {
	_, err := strconv.ParseFloat(string(text), 64)
	return err == nil
}

// seemsSeconds reports whether the column is plain numbers that can pass for seconds since 1970.
func (c *clock) seemsSeconds() bool {
	return c.sheet.hints.ColumnType[c.Name] == "" && c.low >= earliestSeconds && c.high < latestSeconds
}

// seemsDayNumbers reports whether the column is plain numbers from a spreadsheet's 1982 to its 2050.
func (c *clock) seemsDayNumbers() bool {
	return !c.IsDate() && c.sheet.hints.ColumnType[c.Name] == "" && c.low > 30_000 && c.low <= c.high && c.high < 55_000
}

// settleClocks returns the form that all times take, so that any two can be compared.
func (im *importer) settleClocks(clocks []*clock) (build.Column, error) {
	form := build.Column{Name: timeName, DType: blocks.Int64, Measure: true}
	var dated, seconds, plain *clock
	for _, c := range clocks {
		switch {
		case c.empty == c.sheet.Rows:
		case c.IsDate():
			dated = cmp.Or(dated, c)
		case c.seemsSeconds():
			seconds = cmp.Or(seconds, c)
		default:
			plain = cmp.Or(plain, c)
		}
		if c.seemsDayNumbers() {
			im.warn("%s: column %q may hold a spreadsheet's day numbers; they are kept as they are, not turned into seconds", c.sheet.title(), c.Name)
		}
		if c.fractions {
			form.DType = blocks.Float64
		}
	}
	switch {
	case plain != nil && dated != nil:
		return form, plain.sheet.within(fmt.Errorf(
			"its time, column %[1]q, holds numbers from %[2]s to %[3]s, while that of %[4]s holds dates; if they are seconds since 1970, give types: {%[1]q: seconds}",
			plain.Name, formatNumber(plain.low), formatNumber(plain.high), dated.sheet.title()))
	case plain != nil && seconds != nil && (plain.high < earliestSeconds || plain.low >= latestSeconds):
		im.warn("the times of %s reach %s and those of %s reach %s; they are compared as they are, so check that they have one unit",
			plain.sheet.title(), formatNumber(plain.high), seconds.sheet.title(), formatNumber(seconds.high))
	case plain == nil:
		form.Kind = format.Dates
		for _, c := range clocks {
			if !c.IsDate() && c.empty < c.sheet.Rows {
				c.sheet.decideType(c.Name, schema.Seconds)
				im.note("%s: the numbers in column %q are taken for seconds since 1970; a type such as int64 keeps them plain", c.sheet.title(), c.Name)
			}
		}
	}
	return form, nil
}

func formatNumber(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }

// words is a column of 8-byte elements that are computed as they are read.
type words func(first int64, into []int64) error

func (read words) ReadAt(p []byte, offset int64) (int, error) {
	if err := read(offset/8, rawslice.Cast[int64](p)); err != nil {
		return 0, err
	}
	return len(p), nil
}

// noTime returns the bits that stand for no time.
func noTime(dtype blocks.DType) int64 {
	if dtype == blocks.Float64 {
		return int64(math.Float64bits(math.Inf(1)))
	}
	return graph.NoTime
}

// as returns the times as int64 or float64.
func (c *clock) as(dtype blocks.DType) words {
	if dtype == blocks.Int64 && !c.DType.IsFloat() {
		return c.Ints
	}
	return func(first int64, into []int64) error {
		floats := rawslice.Cast[float64](rawslice.Bytes(into))
		err := c.Floats(first, floats)
		for i, v := range floats {
			if v-v != 0 {
				into[i] = noTime(dtype)
			} else if dtype == blocks.Int64 {
				into[i] = int64(v)
			}
		}
		return err
	}
}

// makeTimes gives the tables and splits their column of times.
func (im *importer) makeTimes() error {
	var clocks []*clock
	clockOf := map[*sheet]*clock{} // of the sheet's rows, which may lie in another sheet
	read := func(of, owner *sheet, name string) error {
		i := slices.IndexFunc(clocks, func(c *clock) bool { return c.sheet == owner && c.Name == name })
		if i < 0 {
			c, err := im.readClock(owner, name)
			if err != nil {
				return owner.within(err)
			}
			i, clocks = len(clocks), append(clocks, c)
		}
		clockOf[of] = clocks[i]
		return nil
	}
	timed := slices.DeleteFunc(slices.Clone(im.tables), func(t *table) bool { return t.time == nil })
	for _, t := range timed {
		if err := read(&t.sheet, &t.time.owner.sheet, t.time.column); err != nil {
			return err
		}
	}
	for _, s := range im.seeds {
		if s.timeColumn == "" {
			continue
		} else if err := read(&s.sheet, &s.sheet, s.timeColumn); err != nil {
			return err
		}
	}
	if len(timed) == 0 && len(im.tables) > 0 {
		im.note(`no table has a time, so none can be sampled by time; give each its "time: COLUMN" in a schema, such as the one that hopfeed schema proposes`)
	}
	form, err := im.settleClocks(clocks)
	for i := 0; i < len(timed) && err == nil; i++ {
		err = timed[i].within(im.addTime(timed[i], clockOf[&timed[i].sheet], form))
	}
	if err != nil {
		return err
	}
	return im.eachSplit(func(s *seeds) error { return s.addTime(clockOf[&s.sheet], form) })
}

func (im *importer) addTime(t *table, c *clock, column build.Column) (err error) {
	column.Rows, t.counts.EmptyTimes = t.Rows, c.empty
	column.Data, err = im.inKeyOrder(t.time.owner, c.as(column.DType), 8)
	for i := len(t.time.refs) - 1; i >= 0 && err == nil; i-- {
		from := t
		if i > 0 {
			from = t.time.refs[i-1].target
		}
		column.Data, t.counts.EmptyTimes, err = im.inherit(from, t.time.refs[i], column.Data, noTime(column.DType))
	}
	t.columns = append(t.columns, column)
	return err
}

// inherit returns for each node the time of the one that a reference leads to, or else none.
func (im *importer) inherit(t *table, r *reference, targetTimes io.ReaderAt, none int64) (_ io.ReaderAt, empty int64, err error) {
	known := make([]int64, r.target.Rows)
	if err := build.ReadAt(targetTimes, rawslice.Bytes(known), 0); err != nil {
		return nil, 0, err
	}
	inherited := im.folder.Scratch.New()
	rows, times := make([]uint32, min(blockRows, t.Rows)), make([]int64, min(blockRows, t.Rows))
	err = im.eachBlock(t.Rows, blockRows, func(first int64, n int) error {
		if err := r.read(first, rows[:n]); err != nil {
			return err
		}
		for i, row := range rows[:n] {
			if times[i] = none; row < noValue {
				times[i] = known[row]
			}
			if times[i] == none {
				empty++
			}
		}
		_, err := inherited.Write(rawslice.Bytes(times[:n]))
		return err
	})
	return inherited, empty, err
}
