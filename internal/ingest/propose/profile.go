package propose

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/zeebo/xxh3"

	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/base/spool"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/ingest/database"
	"example.com/hopfeed/internal/ingest/schema"
	"example.com/hopfeed/internal/ingest/tabular"
)

const (
	blockRows = 1 << 16
	// sampleSize is how many of a column's distinct values are looked up among the keys.
	sampleSize = 4096
	// sortedAtOnce bounds the memory that the search for a repeated value takes, at 8 bytes each.
	sortedAtOnce = 1 << 24
)

// column is what a column's values showed. Whole numbers and texts are compared by their hashes,
// under which a number equals its digits.
type column struct {
	name  string
	table *table
	gaps  int64

	// Of dates and numbers.
	isDate          bool
	low, high, mean float64

	// Of a column that could hold ids, which has a sample.
	isText  bool
	sample  []uint64 // the lowest distinct hashes
	sampled bool     // there are more
	// values has every row's hash, if the column could be a key. Otherwise flaw may say why not.
	values *spool.Spool
	flaw   string
}

func (c *column) String() string { return c.table.Name + "." + c.name }

func (c *column) dropValues() {
	if c.values != nil {
		c.values.Close()
		c.values = nil
	}
}

// read loads a table as an import would, and keeps only the hashes of its possible keys.
func (p *proposal) read(t *table, like *tabular.Reader, db *database.DB) (err error) {
	reader := &tabular.Reader{Context: like.Context, Scratch: like.Scratch, Workers: like.Workers, Progress: like.Progress}
	defer reader.Close()
	hints := tabular.HintsOf(&schema.Source{Reading: t.Reading})
	hints.ShortRows, hints.MixedIsText, hints.KeepsText = true, true, true
	var loaded *tabular.Table
	if len(t.File) > 0 {
		loaded, err = reader.Open(t.File, tabular.Plain, hints)
	} else {
		name := cmp.Or(t.From, t.Name)
		loaded, err = reader.OpenRows(name, func() (schema.Rows, error) { return db.Rows(name, t.Skip) }, tabular.Plain, hints)
	}
	if err != nil {
		return err
	}
	defer loaded.Release()
	if err := loaded.Load(); err != nil {
		return err
	}
	t.rows = loaded.Rows
	t.say("%s.", count(t.rows, "row"))
	for i, from := range loaded.Columns {
		c := &column{name: from.Name, table: t, isDate: from.IsDate(), isText: from.IsText(), low: math.Inf(1), high: math.Inf(-1)}
		if t.columns = append(t.columns, c); from.Width() != 1 {
			continue
		}
		if i == 0 || looksLikeID(c.name) || namesTable(c.name, t.Name, "") == byTable || slices.Contains(t.Key, c.name) {
			c.values = reader.Scratch.New()
		}
		if err := cmp.Or(reader.Context.Err(), c.scan(from), c.checkUnique(loaded)); err != nil {
			return err
		}
	}
	return p.chooseTime(t, loaded)
}

// scan reads all of a column.
func (c *column) scan(from *tabular.Column) error {
	read := c.numbers(from)
	if c.isText {
		read = c.texts(from)
	}
	lowest := lowestHashes{seen: map[uint64]bool{}, limit: math.MaxUint64}
	holdsIDs := !c.isDate
	var hashes []uint64
	for first := int64(0); first < from.Rows; first += blockRows {
		whole, err := read(first, int(min(blockRows, from.Rows-first)), &hashes)
		if err != nil {
			return err
		}
		if holdsIDs = holdsIDs && whole; !holdsIDs {
			c.dropValues()
			continue
		}
		lowest.add(hashes)
		if c.values != nil {
			if _, err := c.values.Write(rawslice.Bytes(hashes)); err != nil {
				return err
			}
		}
	}
	if c.mean /= float64(max(1, from.Rows-c.gaps)); holdsIDs {
		lowest.trim()
		c.sample, c.sampled = slices.Collect(maps.Keys(lowest.seen)), lowest.limit < math.MaxUint64
	}
	return nil
}

// blockReader replaces hashes by those of n rows, without their gaps. It reports whether all of
// the values could be ids.
type blockReader func(first int64, n int, hashes *[]uint64) (bool, error)

func (c *column) numbers(from *tabular.Column) blockReader {
	floats, ints := make([]float64, min(blockRows, from.Rows)), make([]int64, min(blockRows, from.Rows))
	return func(first int64, n int, hashes *[]uint64) (whole bool, err error) {
		exact := !from.DType.IsFloat() && from.Ints(first, ints[:n]) == nil // which fails past 63 bits
		if exact {
			for i, v := range ints[:n] {
				floats[i] = float64(v)
			}
		} else if err := from.Floats(first, floats[:n]); err != nil {
			return false, err
		}
		*hashes, whole = (*hashes)[:0], true
		for i, v := range floats[:n] {
			if math.IsNaN(v) {
				c.gaps++
				continue
			} else if !exact {
				ints[i], whole = int64(v), whole && v == math.Trunc(v)
			}
			c.low, c.high, c.mean = min(c.low, v), max(c.high, v), c.mean+v
			*hashes = append(*hashes, hashNumber(ints[i]))
		}
		return whole, nil
	}
}

func (c *column) texts(from *tabular.Column) blockReader {
	const longestID = 256
	entries, texts, short := make([]int64, min(blockRows, from.Rows)), from.Texts(), true
	var text []byte
	return func(first int64, n int, hashes *[]uint64) (_ bool, err error) {
		if err := from.Ints(first, entries[:n]); err != nil {
			return false, err
		}
		*hashes = (*hashes)[:0]
		for _, entry := range entries[:n] {
			if entry < 0 {
				c.gaps++
			} else if short {
				if text, err = texts.Append(text[:0], entry); err != nil {
					return false, err
				}
				*hashes, short = append(*hashes, hashText(text)), len(text) <= longestID
			}
		}
		return short, nil
	}
}

// hashNumber gives each number a hash of its own, since the factor is odd.
func hashNumber(v int64) uint64 { return uint64(v) * 0x9e3779b97f4a7c15 }

func hashText(text []byte) uint64 {
	if len(text) > 0 && len(text) < 20 && text[0] <= '9' {
		if v, err := strconv.ParseInt(string(text), 10, 64); err == nil && strconv.FormatInt(v, 10) == string(text) {
			return hashNumber(v)
		}
	}
	return xxh3.Hash(text)
}

// lowestHashes keeps an even sample of distinct values, in bounded memory.
type lowestHashes struct {
	seen  map[uint64]bool
	limit uint64
}

func (l *lowestHashes) add(hashes []uint64) {
	for _, hash := range hashes {
		if hash <= l.limit {
			if l.seen[hash] = true; len(l.seen) > 2*sampleSize {
				l.trim()
			}
		}
	}
}

func (l *lowestHashes) trim() {
	if len(l.seen) > sampleSize {
		l.limit = slices.Sorted(maps.Keys(l.seen))[sampleSize-1]
		maps.DeleteFunc(l.seen, func(hash uint64, _ bool) bool { return hash > l.limit })
	}
}

// eachValue visits the hash of each row of a possible key.
func (c *column) eachValue(visit func(row int64, hash uint64)) error {
	rows := c.values.Size() / 8
	block := make([]uint64, min(blockRows, rows))
	for first := int64(0); first < rows; first += blockRows {
		block = block[:min(blockRows, rows-first)]
		if err := build.ReadAt(c.values, rawslice.Bytes(block), 8*first); err != nil {
			return err
		}
		for i, hash := range block {
			visit(first+int64(i), hash)
		}
	}
	return nil
}

// checkUnique drops the values of a column that has a gap or a repeat, and says which.
func (c *column) checkUnique(loaded *tabular.Table) error {
	if c.values == nil {
		return nil
	} else if c.gaps > 0 {
		c.flaw = "is empty in " + count(c.gaps, "row")
		c.dropValues()
		return nil
	}
	// Each pass sorts the hashes in one range.
	passes := uint64(loaded.Rows/sortedAtOnce + 1)
	var hashes []uint64
	for pass := range passes {
		hashes = hashes[:0]
		err := c.eachValue(func(_ int64, hash uint64) {
			// The range overflows only if its values repeat, and then some of those that fit do.
			if hash>>32*passes>>32 == pass && len(hashes) < 2*sortedAtOnce {
				hashes = append(hashes, hash)
			}
		})
		if err != nil {
			return err
		}
		slices.Sort(hashes)
		for i := 1; i < len(hashes); i++ {
			if hashes[i] == hashes[i-1] {
				return c.noteRepeat(hashes[i], loaded)
			}
		}
	}
	return nil
}

func (c *column) noteRepeat(repeated uint64, loaded *tabular.Table) error {
	defer c.dropValues()
	var last int64
	err := c.eachValue(func(row int64, hash uint64) {
		if hash == repeated {
			last = row
		}
	})
	from := loaded.Columns[slices.Index(c.table.columns, c)]
	value := []float64{0}
	if err = cmp.Or(err, from.Floats(last, value)); err != nil {
		return err
	}
	text := strconv.AppendFloat(nil, value[0], 'f', -1, 64)
	if c.isText {
		text, err = from.Texts().Append(nil, int64(value[0]))
	}
	c.flaw = "repeats " + strconv.Quote(string(text)) + " at " + loaded.Where(last)
	return err
}
