package tabular

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"example.com/hopfeed/internal/ingest/schema"
)

// notation is how a column spells its numbers and dates.
type notation struct {
	decimal byte   // '.', ',' or 0 if nothing has shown it
	order   string // "dmy", "mdy" or ""
	doubt   string // a sample that can be read in two ways
}

var booleans = map[string]int64{"false": 0, "true": 1}

func isBoolean(cell string) bool {
	_, ok := booleans[strings.ToLower(cell)]
	return ok
}

// isValue reports whether a cell is anything but free text.
func isValue(cell string) bool {
	if isAnyNumber(cell) || isMissing([]byte(cell)) || isBoolean(cell) {
		return true
	}
	_, dmy := parseDate([]byte(cell), "dmy", new(string))
	_, mdy := parseDate([]byte(cell), "mdy", new(string))
	return dmy || mdy
}

// isCode reports whether a cell is digits that would lose a leading zero as a number, as a postcode is.
func isCode(cell string) bool { return hasLeadingZero(cell) && strings.Trim(cell, "0123456789") == "" }

func count[T any](items []T, matches func(T) bool) (n int) {
	for _, item := range items {
		if matches(item) {
			n++
		}
	}
	return n
}

// guessKind takes the kind that at least half of the samples have. The rest are then mistakes to
// report, where calling the column text would hide them.
func (c *Column) guessKind(samples []string) {
	samples = slices.DeleteFunc(slices.Clone(samples), func(s string) bool { return isMissing([]byte(s)) })
	most := func(n int) bool { return 2*n >= len(samples) }
	few := samples[:min(len(samples), 20)]
	length := vectorLength(samples)
	switch {
	case c.wantsText():
		c.kind = textKind
	case c.wanted == schema.Date:
		c.kind = dateKind
	case length > 0:
		c.kind, c.isVector, c.Shape = numberKind, true, []int{length}
		return
	case c.wanted == schema.List, c.mayTurnText() && (count(few, isValue) < len(few) || slices.ContainsFunc(samples, isCode)):
		c.kind = textKind
	case most(count(samples, isAnyNumber)):
		c.kind = numberKind
	case count(samples, isBoolean) == len(samples):
		c.kind = booleanKind
	case 2*count(few, func(s string) bool { return isValue(s) && !isBoolean(s) && !isAnyNumber(s) }) >= len(few):
		c.kind = dateKind
	case c.wanted != "" && c.wanted != anyType, plain(c.Name) == "weight" && slices.ContainsFunc(samples, isAnyNumber):
		c.kind = numberKind
	default:
		c.kind = textKind
	}
	switch c.kind {
	case dateKind:
		c.guessOrder(samples)
	case numberKind:
		c.guessDecimal(samples)
	}
}

func (c *Column) guessDecimal(samples []string) {
	for _, s := range samples {
		if !strings.ContainsAny(s, ".,") {
			continue
		}
		switch point, comma := isNumber(s, '.'), isNumber(s, ','); {
		case point && comma:
			c.doubt = cmp.Or(c.doubt, s)
		case point:
			c.decimal = '.'
			return
		case comma:
			c.decimal = ','
			return
		}
	}
}

func (c *Column) guessOrder(samples []string) {
	var dayFirst, monthFirst string
	failures := 0
	for _, s := range samples {
		a, dmy := parseDate([]byte(s), "dmy", &dayFirst)
		b, mdy := parseDate([]byte(s), "mdy", &monthFirst)
		switch {
		case dmy && mdy && slices.Contains(dateLayouts["dmy"], dayFirst) && (c.doubt == "" || !a.Equal(b)):
			c.doubt = s
		case dmy && !mdy:
			c.order = "dmy"
			return
		case mdy && !dmy:
			c.order = "mdy"
			return
		case !dmy:
			if failures++; failures > 20 {
				return
			}
		}
	}
}

// settleNotation applies the hints, and the decimal mark of the file's other columns, and
// refuses to guess at what is still in doubt.
func (c *Column) settleNotation(fileDecimal, separator byte) error {
	t := c.table
	c.decimal = cmp.Or(map[string]byte{"point": '.', "comma": ','}[t.hints.Decimal], c.decimal, fileDecimal)
	c.order = cmp.Or(t.hints.DateOrder, c.order)
	switch {
	case c.doubt == "":
	case c.kind == dateKind && c.order == "":
		return fmt.Errorf("%s, %s: in %q either the day or the month may come first; give --date-order dmy or --date-order mdy", t.Name, c.title(), c.doubt)
	case c.kind == numberKind && c.decimal == 0 && (separator == ';' || strings.Contains(c.doubt, ",")):
		return fmt.Errorf("%s, %s: in %q the mark may set off decimals or thousands; give --decimal point or --decimal comma", t.Name, c.title(), c.doubt)
	}
	return nil
}

// parse adds one cell of text to out.
func (c *Column) parse(out *cells, cell []byte) error {
	switch {
	case c.mayLack && c.kind == numberKind && isMissing(cell):
		out.addNoID()
	case c.isKey && !c.mayLack && isNull(cell):
		return errors.New("the id is missing")
	case c.isVector:
		return c.parseVector(out, cell)
	case c.kind == textKind && c.isKey:
		out.addText(cell)
		return checkUTF8(cell)
	case c.kind == textKind:
		out.addText(norm.NFC.Bytes(cell))
		return checkUTF8(cell)
	case c.kind == numberKind && c.isKey:
		id, err := parseID(cell, c.decimal)
		out.addInt(id)
		return err
	case c.kind == numberKind && out.addNumber(cell, c.decimal):
	case isMissing(cell):
		out.addMissing()
	case c.kind == booleanKind && isBoolean(string(cell)):
		out.addInt(booleans[string(bytes.ToLower(cell))])
	case c.kind == dateKind:
		t, ok := parseDate(cell, c.order, &out.layout)
		if !ok {
			return c.refuse(out, cell, "a date like the others (see --date-order)")
		}
		out.zones.see(cell, out.layout, t)
		out.addTime(t.Unix(), int64(t.Nanosecond()))
	case c.kind == booleanKind:
		return c.refuse(out, cell, "true or false")
	case isAnyNumber(string(cell)):
		return fmt.Errorf("%.60q has another decimal mark than the rows before; give --decimal point or --decimal comma", cell)
	default:
		return c.refuse(out, cell, "a number")
	}
	return nil
}

// refuse reports a cell that is not of the column's kind, unless that makes the column text.
func (c *Column) refuse(out *cells, cell []byte, expected string) error {
	if out.mixed = c.mayTurnText(); out.mixed {
		return nil
	}
	return cmp.Or(checkUTF8(cell), fmt.Errorf("%.60q is not %s; if the column holds text, give --column-type %q", cell, expected, c.Name+"=text"))
}
