package tabular

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

var errInexact = errors.New("integers above 2^53 stand beside fractions or gaps, and would lose digits; --column-type NAME=float64 accepts that")

// parseDigits reads a plain integer from the start of b, and returns its length, or 0. It leaves
// leading zeros and nineteen digits to the slower paths.
func parseDigits(b []byte) (value int64, n int) {
	for n < len(b) && b[n]-'0' <= 9 {
		value = value*10 + int64(b[n]-'0')
		n++
	}
	if n > 18 || n > 1 && b[0] == '0' {
		return 0, 0
	}
	return value, n
}

var missingSpellings = map[string]bool{
	"": true, "na": true, "n/a": true, "nan": true, "-nan": true, "<na>": true, "null": true, "none": true, "nat": true, `\n`: true, "?": true, "-": true,
	"#n/a": true, "#na": true, "#div/0!": true, "#value!": true, "#ref!": true, "#num!": true, "#name?": true, "#null!": true,
}

// isNull reports whether a cell is a gap even in a column of text.
func isNull(cell []byte) bool { return len(cell) == 0 || string(cell) == `\N` }

func isMissing(cell []byte) bool {
	return len(cell) <= 7 && missingSpellings[string(bytes.ToLower(bytes.TrimSpace(cell)))]
}

// groupedDigits matches a number with marks between its thousands, by decimal mark. Where that
// is not known, a comma is left alone.
var groupedDigits = map[byte]*regexp.Regexp{
	0:   regexp.MustCompile(`^[+-]?[1-9]\d{0,2}([ '’]\d{3})+(\.\d*)?$`),
	'.': regexp.MustCompile(`^[+-]?[1-9]\d{0,2}([, '’]\d{3})+(\.\d*)?$`),
	',': regexp.MustCompile(`^[+-]?[1-9]\d{0,2}([. '’]\d{3})+(,\d*)?$`),
}

// canonical rewrites a number as Go would read it. What is no number comes back empty or unreadable.
func canonical(cell []byte, decimal byte) string {
	mark, simple := byte('.'), true
	if decimal == ',' {
		mark = ','
	}
	for _, b := range cell {
		simple = simple && (b-'0' <= 9 || b == mark || b == '-' || b == '+' || b|0x20 == 'e')
	}
	text := string(cell)
	if !simple {
		// Compatibility forms turn full-width digits and no-break spaces into plain ones.
		text = strings.ReplaceAll(strings.TrimSpace(norm.NFKC.String(string(cell))), "−", "-")
		if unsigned := strings.ToLower(strings.TrimLeft(text, "+-")); unsigned == "inf" || unsigned == "infinity" {
			return text
		}
		allowed := "0123456789+-eE" + string(mark)
		if groupedDigits[decimal].MatchString(text) {
			text = strings.Map(func(r rune) rune {
				if strings.ContainsRune(allowed, r) {
					return r
				}
				return -1
			}, text)
		} else if strings.Trim(text, allowed) != "" || bytes.ContainsAny(cell, "²³¹") {
			return ""
		}
	}
	if mark == ',' {
		return strings.Replace(text, ",", ".", 1)
	}
	return text
}

// addNumber reports whether the cell is a number.
func (c *cells) addNumber(cell []byte, decimal byte) bool {
	if v, n := parseDigits(cell); n == len(cell) && n > 0 {
		c.addInt(v)
		return true
	}
	text := canonical(cell, decimal)
	if !strings.ContainsAny(text, ".eEnN") {
		v, err := strconv.ParseInt(text, 10, 64)
		if err == nil {
			c.addInt(v)
			return true
		}
		c.inexact = c.inexact || errors.Is(err, strconv.ErrRange)
	}
	f, err := strconv.ParseFloat(text, 64)
	if err == nil {
		c.addFloat(f)
	}
	return err == nil
}

func isNumber(cell string, decimal byte) bool {
	_, err := strconv.ParseFloat(canonical([]byte(cell), decimal), 64)
	return err == nil
}

func isAnyNumber(cell string) bool { return isNumber(cell, '.') || isNumber(cell, ',') }

// hasLeadingZero reports whether a number would lose a part of its spelling, as 007 would.
func hasLeadingZero(text string) bool {
	text = strings.TrimLeft(text, "+- ")
	return len(text) > 1 && text[0] == '0' && text[1]-'0' <= 9
}

// parseID reads an integer id, also one that passed through a float.
func parseID(cell []byte, decimal byte) (int64, error) {
	if v, n := parseDigits(cell); n == len(cell) && n > 0 {
		return v, nil
	}
	refuse := func(problem string) (int64, error) {
		return 0, fmt.Errorf("the id %.60q %s; if the ids are text, give --text-ids", cell, problem)
	}
	text := canonical(cell, decimal)
	if hasLeadingZero(text) {
		return refuse("has a leading zero, which an integer would lose")
	}
	v, err := strconv.ParseInt(text, 10, 64)
	if err == nil {
		return v, nil
	} else if errors.Is(err, strconv.ErrRange) {
		return refuse("does not fit 64 signed bits")
	}
	f, err := strconv.ParseFloat(text, 64)
	if isMissing(cell) {
		return refuse("marks a missing value")
	} else if err != nil || math.IsInf(f, 0) {
		return refuse("is not an integer, as the first id is")
	}
	mantissa, _, _ := strings.Cut(strings.ToLower(strings.TrimLeft(text, "+-")), "e")
	digits := strings.TrimLeft(strings.Replace(mantissa, ".", "", 1), "0")
	whole := strconv.FormatFloat(math.Abs(f), 'f', 0, 64)
	switch {
	case math.Abs(f) >= 1<<53, len(digits) > 3 && len(digits) < len(whole): // as in 1.23457E+11
		return refuse("was written as a float that may have lost digits")
	case f != math.Trunc(f) || strings.TrimRight(digits, "0") != strings.TrimRight(whole, "0"):
		return refuse("is not a whole number")
	}
	return int64(f), nil
}
