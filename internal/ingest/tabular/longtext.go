package tabular

import (
	"cmp"

	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/base/spool"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/ingest/schema"
)

// Past either of these, a column that may keep its text moves its distinct values to the spools.
const maxHeldTexts, maxHeldTextBytes = 1 << 16, 16 << 20

// spooledTexts is a list of texts in the scratch store.
type spooledTexts struct {
	text, offsets *spool.Spool
	count         int64
}

func (s *spooledTexts) Append(dst []byte, entry int64) ([]byte, error) {
	var span [2]int64
	if err := build.ReadAt(s.offsets, rawslice.Bytes(span[:]), 8*entry); err != nil {
		return nil, err
	}
	start := len(dst)
	dst = append(dst, make([]byte, span[1]-span[0])...)
	return dst, build.ReadAt(s.text, dst[start:], span[0])
}

type heldTexts struct{ *build.IDs }

func (h heldTexts) Append(dst []byte, entry int64) ([]byte, error) {
	return append(dst, h.TextOf(uint32(entry))...), nil
}

// Texts returns the list whose entries a loaded text column's elements are. If Text is nil, the
// column had too many values to hold, and the list may repeat some.
func (c *Column) Texts() build.Texts {
	if c.spooled != nil {
		return c.spooled
	}
	return heldTexts{c.Text}
}

func (c *Column) outgrowsMemory() bool {
	return c.table.hints.KeepsText && !c.isKey && c.wanted != schema.Category &&
		(c.Text.Len() > maxHeldTexts || len(c.Text.Text) > maxHeldTextBytes)
}

// spoolTexts moves the distinct values so far out of memory.
func (c *Column) spoolTexts() error {
	if c.spooled == nil {
		scratch := c.table.reader.Scratch
		c.spooled = &spooledTexts{text: scratch.New(), offsets: scratch.New()}
	}
	s, held := c.spooled, c.Text
	before := s.text.Size()
	for i := range held.Values {
		held.Values[i] += before
	}
	_, offsetsErr := s.offsets.WriteAt(rawslice.Bytes(held.Values), 8*s.count)
	_, err := s.text.Write(held.Text)
	s.count, c.Text = s.count+held.Len(), nil
	return in(c.table.Name, cmp.Or(offsetsErr, err))
}

// encodeText replaces each text by its entry among the column's distinct values. An empty text
// and \N, which databases write for NULL, are gaps.
func (c *Column) encodeText(values *cells) error {
	if c.Text == nil {
		c.Text = build.NewIDs(true)
	}
	var first int64
	if c.spooled != nil {
		first = c.spooled.count
	}
	start := 0
	for _, end := range values.ends {
		text := values.text[start:end]
		if start = end; isNull(text) && (!c.isKey || c.mayLack) {
			values.missing++
			values.addInt(-1)
			continue
		}
		row, _ := c.Text.AddText(text)
		values.addInt(first + int64(row))
	}
	if values.ends, values.packedAs = values.ends[:0], 0; c.outgrowsMemory() {
		return c.spoolTexts()
	}
	return in(c.table.Name, build.CheckCount(c.Text.Len()))
}
