package tabular

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"math"
	"unicode/utf8"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/rawslice"
)

// cells collects a stretch of one column. Numbers are integers until the first that is not.
type cells struct {
	ints    []int64
	floats  []float64
	isFloat bool
	inexact bool // whether an integer lost digits on becoming a float
	missing int64
	mixed   bool // whether a value did not fit, in a column that may turn to text
	zones   zones

	text []byte
	ends []int

	declared blocks.DType // the dtype that a typed file gives the values
	layout   string       // of the last date
	packed   []byte
	packedAs blocks.DType // zero until pack is called
}

func (c *cells) reset() {
	*c = cells{ints: c.ints[:0], floats: c.floats[:0], text: c.text[:0], ends: c.ends[:0], declared: c.declared, layout: c.layout, packed: c.packed}
}

func (c *cells) len() int { return len(c.ints) + len(c.floats) + len(c.ends) }

func (c *cells) addInt(v int64) {
	if c.isFloat {
		c.inexact = c.inexact || int64(float64(v)) != v
		c.floats = append(c.floats, float64(v))
	} else {
		c.ints = append(c.ints, v)
	}
}

func (c *cells) addFloat(v float64) {
	if !c.isFloat {
		c.isFloat = true
		for _, earlier := range c.ints {
			c.addInt(earlier)
		}
		c.ints = c.ints[:0]
	}
	c.floats = append(c.floats, v)
}

// quietNaN has the bits of NumPy's nan, so that a gap in text equals one in an array.
var quietNaN = math.Float64frombits(0x7ff8 << 48)

func (c *cells) addMissing() {
	c.missing++
	c.addFloat(quietNaN)
}

func (c *cells) addNoID() {
	c.missing++
	c.addInt(NoID)
}

func (c *cells) addTime(seconds, nanoseconds int64) {
	if nanoseconds == 0 {
		c.addInt(seconds)
	} else {
		c.addFloat(float64(seconds) + float64(nanoseconds)/1e9)
	}
}

// addTicks adds a time that is counted in parts of a second.
func (c *cells) addTicks(ticks, perSecond int64) {
	seconds, rest := ticks/perSecond, ticks%perSecond
	if rest < 0 {
		seconds, rest = seconds-1, rest+perSecond
	}
	c.addTime(seconds, rest*(1e9/perSecond))
}

func (c *cells) addText(text []byte) {
	c.text = append(c.text, text...)
	c.ends = append(c.ends, len(c.text))
}

// addBytes adds a value that a typed file does not promise to be text. If it is none, or looks as if
// it were spelled so, it is spelled in hexadecimal after \x, so different values stay different.
func (c *cells) addBytes(value []byte) {
	if !utf8.Valid(value) || bytes.HasPrefix(value, []byte(`\x`)) {
		value = hex.AppendEncode([]byte(`\x`), value)
	}
	c.addText(value)
}

// pack puts the numbers into four bytes each if they fit, which halves most spills.
func (c *cells) pack() {
	c.packed = rawslice.Resize(c.packed, 4*(len(c.ints)+len(c.floats)))
	switch {
	case c.isFloat && (c.declared == blocks.Float32 || c.declared == blocks.Float16):
		c.packedAs = blocks.Float32
		narrow := rawslice.Cast[float32](c.packed)
		for i, v := range c.floats {
			narrow[i] = float32(v)
		}
	case c.isFloat:
		c.packedAs = blocks.Float64
	case c.declared == blocks.Uint64:
		c.packedAs = blocks.Uint64
	default:
		c.packedAs = blocks.Int32
		narrow := rawslice.Cast[int32](c.packed)
		for i, v := range c.ints {
			if narrow[i] = int32(v); int64(narrow[i]) != v {
				c.packedAs = blocks.Int64
				break
			}
		}
	}
}

// add appends values to the column. Different columns of a table may be added to at once.
func (c *Column) add(values *cells) error {
	if c.mixed = c.mixed || values.mixed; c.mixed {
		return nil
	}
	if err := c.addZones(values.zones); err != nil {
		return err
	}
	if len(values.ends) > 0 {
		if err := c.encodeText(values); err != nil {
			return err
		}
	}
	n := values.len()
	if n == 0 {
		return nil
	}
	if values.inexact && c.wanted == "" {
		return in(c.table.Name+", "+c.title(), errInexact)
	}
	if values.packedAs == 0 {
		values.pack()
	}
	data, dtype := values.packed, cmp.Or(values.declared, blocks.Int64)
	if values.packedAs == blocks.Float64 {
		data = rawslice.Bytes(values.floats)
	} else if values.packedAs.Size() == 8 {
		data = rawslice.Bytes(values.ints)
	}
	if values.isFloat && !dtype.IsFloat() {
		dtype = blocks.Float64
	} else if c.kind == booleanKind {
		dtype = blocks.Bool
	}
	t := c.table
	t.storing.Lock()
	defer t.storing.Unlock()
	store := t.store
	if c.isKey {
		store = t.keyStore
	}
	offset := store.Size()
	if _, err := store.Write(data); err != nil {
		return in(t.Where(c.Rows), err)
	}
	c.widen(dtype)
	c.addRun(int64(n), values.packedAs, store, offset)
	c.Missing += values.missing
	return nil
}
