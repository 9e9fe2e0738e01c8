package tabular

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/ingest/schema"
)

// anyType is the wanted type of text that may turn out to be anything, such as a folder's name.
const anyType = "any"

func (c *Column) wantsText() bool {
	return c.wanted == schema.Category || c.wanted == schema.Text || c.wanted == schema.String
}

// declare takes the type that a source gives the column, unless the user gave one. A declared
// dtype yields to the values: integers with gaps become floats, as in a file of text.
func (c *Column) declare(name string) {
	if c.wanted == "" && c.declared.UnmarshalText([]byte(name)) != nil {
		c.wanted = name
	}
}

// mayTurnText reports whether a value that does not fit the column makes it text.
func (c *Column) mayTurnText() bool {
	return !c.isKey && (c.wanted == schema.List || c.wanted == "" && c.table.hints.MixedIsText)
}

// rereadMixed reads the columns that turned out to be text again, all in one pass. Their numbers
// cannot be turned back, as they no longer have their spelling.
func (t *Table) rereadMixed() error {
	if !slices.ContainsFunc(t.Columns, func(c *Column) bool { return c.mixed }) {
		return nil
	}
	hints := t.hints
	hints.SkipColumn, hints.ColumnType = slices.Clone(hints.SkipColumn), map[string]string{}
	maps.Copy(hints.ColumnType, t.hints.ColumnType)
	var mixed []*Column
	for _, c := range t.Columns {
		if c.mixed {
			mixed, hints.ColumnType[c.Name] = append(mixed, c), schema.String
		} else if t.role == Plain {
			hints.SkipColumn = append(hints.SkipColumn, c.Name)
		}
	}
	again, err := t.reopen(hints)
	if err == nil {
		err = again.Load(t.textKeys...)
	}
	if err != nil {
		return fmt.Errorf("%s, %s holds text, for which it must be read again: %w", t.Name, mixed[0].title(), err)
	}
	for _, c := range mixed {
		i := slices.IndexFunc(again.Columns, func(other *Column) bool { return other.Name == c.Name })
		if i < 0 || again.Rows != t.Rows && !t.Partial || again.Rows < t.Rows {
			return fmt.Errorf("%s changed while it was being read", t.Name)
		}
		*c = *again.Columns[i]
	}
	return nil
}

// finish gives a loaded column the type that was asked for.
func (c *Column) finish() (err error) {
	c.DType = cmp.Or(c.DType, blocks.Int64)
	if c.spooled != nil {
		if c.Text != nil {
			return c.spoolTexts()
		}
		return nil
	}
	if c.kind == textKind && c.Text == nil {
		c.Text = build.NewIDs(true)
	}
	if c.mayLack && c.DType.IsFloat() {
		if err := c.markGaps(); err != nil {
			return err
		}
	}
	switch {
	case c.wantsText() && c.kind != textKind:
		err = c.toText()
	case !c.wantsText() && c.kind == textKind && !c.isKey && !c.spellsLists && c.table.text == nil, c.wanted == anyType:
		err = c.fromText()
	}
	var dtype blocks.DType
	switch {
	case c.kind == textKind:
	case dtype.UnmarshalText([]byte(c.wanted)) == nil:
		c.Cast(dtype)
	case c.wanted == schema.Seconds && c.kind == numberKind:
		c.kind = dateKind
	case c.declared != 0 && c.kind != dateKind && !c.isKey && (c.declared.IsFloat() || !c.DType.IsFloat()):
		c.Cast(c.declared)
	case c.isVector && c.DType == blocks.Float64:
		c.Cast(blocks.Float32)
	}
	return err
}

// markGaps turns a key that is floats, as pandas makes integers with gaps, into integers.
func (c *Column) markGaps() error {
	var bad error
	limit := wholeBelow[c.DType]
	err := c.rewrite(blocks.Float64, numberKind, func(out *cells, block blocks.Tensor, _ int) {
		for _, v := range rawslice.Cast[float64](block.Data) {
			if math.IsNaN(v) {
				out.addNoID()
			} else if out.addInt(int64(v)); bad == nil && (v != math.Trunc(v) || math.Abs(v) >= limit) {
				bad = fmt.Errorf("%s, %s: %v is not an exact whole number, so it cannot be an id", c.table.Where(c.Rows+int64(out.len())-1), c.title(), v)
			}
		}
	})
	return cmp.Or(err, bad)
}

// rewrite replaces the values by what add makes of each block of them, read as dtype.
func (c *Column) rewrite(dtype blocks.DType, to kind, add func(out *cells, block blocks.Tensor, n int)) error {
	old := *c
	c.runs, c.DType, c.Text, c.Missing, c.kind = nil, 0, nil, 0, to
	block, out := blocks.Tensor{DType: dtype}, new(cells)
	for first := int64(0); first < old.elements(); first += blockRows {
		n := int(min(blockRows, old.elements()-first))
		block.Data = rawslice.Resize(block.Data, n*dtype.Size())
		if err := old.read(first, block.Data, dtype); err != nil {
			return err
		}
		out.reset()
		add(out, block, n)
		if err := c.add(out); err != nil {
			return err
		}
	}
	if c.DType = cmp.Or(c.DType, blocks.Int64); to == textKind && c.Text == nil {
		c.Text = build.NewIDs(true)
	}
	return nil
}

func (c *Column) toText() error {
	dtype := c.DType
	if c.isKey && dtype.IsFloat() {
		dtype = blocks.Int64
	}
	var digits []byte
	return c.rewrite(dtype, textKind, func(out *cells, block blocks.Tensor, n int) {
		for i := range n {
			if digits = digits[:0]; !math.IsNaN(block.Float(i)) && (!c.mayLack || block.Int(i) != NoID) {
				digits = appendElement(digits, block, i)
			}
			out.addText(digits)
		}
	})
}

// fromText reads the text of a typed file as dates if it all is, or as what was asked for.
func (c *Column) fromText() error {
	text, probe := c.Text, *c
	var samples []string
	for row := range min(text.Len(), previewRows) {
		samples = append(samples, string(text.TextOf(uint32(row))))
	}
	optional := c.wanted == "" || c.wanted == anyType || c.wanted == schema.List
	if probe.guessKind(samples); probe.kind == textKind || probe.isVector || c.wanted == "" && probe.kind != dateKind {
		return nil
	}
	if err := probe.settleNotation(0, 0); err != nil {
		return err
	}
	var parsed cells
	for row := range text.Len() {
		if err := probe.parse(&parsed, text.TextOf(uint32(row))); (err != nil || parsed.mixed) && optional {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s, %s: %w", c.table.Name, c.title(), err)
		}
	}
	if err := c.addZones(parsed.zones); err != nil {
		return err
	}
	return c.rewrite(blocks.Int64, probe.kind, func(out *cells, block blocks.Tensor, _ int) {
		for _, row := range rawslice.Cast[int64](block.Data) {
			switch {
			case row < 0:
				out.addMissing()
			case parsed.isFloat:
				out.addFloat(parsed.floats[row])
			default:
				out.addInt(parsed.ints[row])
			}
		}
	})
}

// Classes sorts a text column's values, makes its elements their ranks, and returns them.
func (c *Column) Classes() ([]string, error) {
	text, missing := c.Text, c.Missing
	moved := text.Sort()
	classes := make([]string, len(moved))
	for row := range classes {
		classes[row] = string(text.TextOf(uint32(row)))
	}
	err := c.rewrite(blocks.Int64, numberKind, func(out *cells, block blocks.Tensor, _ int) {
		for _, row := range rawslice.Cast[int64](block.Data) {
			if row >= 0 {
				row = int64(moved[row])
			}
			out.addInt(row)
		}
	})
	c.Missing = missing
	return classes, err
}
