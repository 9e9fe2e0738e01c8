package tabular

import (
	"bytes"
	"encoding/csv"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"
)

// FuzzCell checks ids against exact arithmetic, and that dates and numbers survive printing.
func FuzzCell(f *testing.F) {
	for _, cell := range []string{"7", "-7.0", "7e+00", "1.2e3", "1 000", "1.234,5", "9007199254740993", "1e-400", "2024-01-31T10:00:00.5+01:00", "1/31/24"} {
		f.Add(cell)
	}
	f.Fuzz(func(t *testing.T, cell string) {
		for _, decimal := range []byte{0, '.', ','} {
			id, err := parseID([]byte(cell), decimal)
			if text := canonical([]byte(cell), decimal); err == nil && len(text) < 30 && id != 0 {
				if exact, ok := new(big.Rat).SetString(text); !ok || exact.Cmp(big.NewRat(id, 1)) != 0 {
					t.Errorf("%q is read as the id %d", cell, id)
				}
			}
			var values cells
			if added := values.addNumber([]byte(cell), decimal); added != isNumber(cell, decimal) || added != (values.len() == 1) {
				t.Errorf("%q: added is %t, with %d values", cell, added, values.len())
			}
		}
		if date, ok := parseDate([]byte(cell), "mdy", new(string)); ok && date.UTC().Year() > 0 && date.UTC().Year() < 9999 {
			if again, _ := parseDate([]byte(date.UTC().Format(time.RFC3339Nano)), "", new(string)); !again.Equal(date) {
				t.Errorf("%q is %v, and then %v", cell, date, again)
			}
		}
	})
}

// FuzzIntegerRows checks the fast path against the general one.
func FuzzIntegerRows(f *testing.F) {
	f.Add("0,1234567\r\n12345678,999999999999999999\n9,10\n01,2\n1,2\n1,2\n")
	f.Add("1,2\n3:,4\n5,6/\n\xb1,2\n1,2\n")
	f.Fuzz(func(t *testing.T, text string) {
		values := make([]int64, 8)
		taken, filled := scanIntegers([]byte(text), ',', 2, values)
		var want []int64
		var r record
		for data := []byte(text[:taken]); len(data) > 0; {
			data = data[max(1, r.split(data, ',')):]
			for _, cell := range r.cells {
				id, err := parseID(cell, 0)
				if want = append(want, id); err != nil || len(r.cells) != 2 {
					t.Fatalf("%q was taken: %v", r.cells, err)
				}
			}
		}
		if !slices.Equal(values[:filled], want) {
			t.Errorf("got %d, want %d", values[:filled], want)
		}
	})
}

// FuzzRecord reads back what encoding/csv wrote, and splits any bytes without losing its place.
func FuzzRecord(f *testing.F) {
	f.Add("a,b", `say "hi"`, byte(','))
	f.Add("line\nbreak", "", byte('\t'))
	f.Add(`"`, ` x`, byte(' '))
	f.Fuzz(func(t *testing.T, a, b string, separator byte) {
		var r record
		if n := r.split([]byte(a), separator); n > len(a) || n > 0 && len(r.cells) == 0 {
			t.Fatalf("%q gave %d bytes and %q", a, n, r.cells)
		}
		cells := []string{"x" + a + "x", b + "x"}
		if strings.ContainsAny(a+b, "\\\r") {
			return
		}
		var text bytes.Buffer
		if err := csv.NewWriter(&text).WriteAll([][]string{cells}); err != nil {
			t.Fatal(err)
		}
		n := r.split(text.Bytes(), ',')
		if n != text.Len() || !slices.EqualFunc(r.cells, cells, func(got []byte, want string) bool { return string(got) == want }) {
			t.Errorf("%q is split as %q", &text, r.cells)
		}
	})
}
