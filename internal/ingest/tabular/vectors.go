package tabular

import (
	"bytes"
	"fmt"
	"iter"
)

// elements yields the elements of a list in one cell, as JSON, Python, NumPy and PostgreSQL write
// it: [1, 2], [1 2] or {1,2}. It is nil if the cell is no list.
func elements(cell []byte) iter.Seq[[]byte] {
	last := len(cell) - 1
	if last < 1 || (cell[0] != '[' || cell[last] != ']') && (cell[0] != '{' || cell[last] != '}') {
		return nil
	}
	inner := cell[1:last]
	if !bytes.Contains(inner, []byte(",")) {
		return bytes.FieldsSeq(inner)
	}
	return func(yield func([]byte) bool) {
		for element := range bytes.SplitSeq(inner, []byte(",")) {
			if !yield(bytes.TrimSpace(element)) {
				return
			}
		}
	}
}

// addNumbers adds the numbers of a list and returns how many it has, or -1 if it is not one of
// numbers and gaps.
func (c *cells) addNumbers(cell []byte) (n int) {
	list := elements(cell)
	if list == nil {
		return -1
	}
	for element := range list {
		if n++; c.addNumber(element, '.') {
			continue
		} else if !isMissing(element) {
			return -1
		}
		c.addMissing()
	}
	return n
}

// vectorLength returns the length of the lists of numbers that all the samples are, or 0.
func vectorLength(samples []string) (length int) {
	var values cells
	for _, sample := range samples {
		values.reset()
		n := values.addNumbers([]byte(sample))
		if n <= 0 || length > 0 && n != length || values.missing == int64(n) && len(samples) == 1 {
			return 0
		}
		length = n
	}
	return length
}

// parseVector adds a list of numbers. A gap becomes a row of NaN.
func (c *Column) parseVector(out *cells, cell []byte) error {
	if isMissing(cell) {
		for range c.Shape[0] {
			out.addMissing()
		}
		return nil
	}
	if out.addNumbers(cell) != c.Shape[0] {
		return c.refuse(out, cell, fmt.Sprintf("a list of %d numbers, as those before are", c.Shape[0]))
	}
	return nil
}
