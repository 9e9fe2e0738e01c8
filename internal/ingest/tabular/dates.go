package tabular

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// dateLayouts lists the spellings of a date by the order of day and month; those under "" can
// be read in only one way.
var dateLayouts = map[string][]string{
	"": append(withTimes("2006-1-2", "2006/1/2", "2006.1.2", "2.1.2006", "2 Jan 2006", "2 January 2006", "2-Jan-2006", "2-Jan-06",
		"Jan 2, 2006", "January 2, 2006", "Jan 2 2006", "Mon, 2 Jan 2006"),
		time.ANSIC, time.RubyDate, "20060102", "20060102T150405Z0700", "20060102T150405", "2006-01", "2/Jan/2006:15:04:05 -0700"),
	"dmy": withTimes("2/1/2006", "2-1-2006", "2/1/06"),
	"mdy": withTimes("1/2/2006", "1-2-2006", "1/2/06"),
}

func withTimes(dates ...string) (layouts []string) {
	for _, date := range dates {
		layouts = append(layouts, date)
		for _, clock := range []string{" 15:04:05", "T15:04:05", " 15:04", "T15:04"} {
			for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z0700", " Z07:00"} {
				layouts = append(layouts, date+clock+zone)
			}
		}
		layouts = append(layouts, date+" 3:04:05 PM", date+" 3:04 PM", date+" 3:04:05 pm", date+" 3:04 pm", date+", 15:04:05", date+", 3:04:05 PM")
	}
	return layouts
}

// parseDate tries the layout that last fitted first. A time without a zone is in UTC.
func parseDate(cell []byte, order string, last *string) (time.Time, bool) {
	digits := 0
	for _, b := range cell {
		if b-'0' <= 9 {
			digits++
		}
	}
	if digits < 3 || len(cell) > 60 || !bytes.ContainsAny(cell, "-/. T") && len(cell) != 8 {
		return time.Time{}, false
	}
	text, _, _ := strings.Cut(strings.TrimSpace(string(cell)), "[") // Java adds the zone's name
	text = strings.TrimSuffix(strings.TrimSuffix(text, " UTC"), " GMT")
	if t, err := time.ParseInLocation(*last, text, time.UTC); err == nil && *last != "" {
		return t, true
	}
	for _, group := range slices.Compact([]string{order, ""}) {
		for _, layout := range dateLayouts[group] {
			if strings.Contains(layout, ":") != strings.Contains(text, ":") {
				continue
			}
			if t, err := time.ParseInLocation(layout, text, time.UTC); err == nil {
				*last = layout
				return t, true
			}
		}
	}
	return time.Time{}, false
}

// zones has an example of each way in which a column's dates name their zone.
type zones struct{ day, local, utc, offset string }

// see notes a date that was read with a layout.
func (z *zones) see(cell []byte, layout string, t time.Time) {
	_, offset := t.Zone()
	example := &z.day
	switch {
	case offset != 0:
		example = &z.offset
	case strings.Contains(layout, "Z07"), strings.Contains(layout, "-0700"),
		bytes.HasSuffix(cell, []byte(" UTC")), bytes.HasSuffix(cell, []byte(" GMT")):
		example = &z.utc
	case strings.Contains(layout, "04"):
		example = &z.local
	}
	if *example == "" {
		*example = string(cell)
	}
}

// addZones refuses dates without a zone beside dates with one, as their order is not known. A bare
// day may stand beside times in UTC.
func (c *Column) addZones(more zones) error {
	z := &c.zones
	*z = zones{cmp.Or(z.day, more.day), cmp.Or(z.local, more.local), cmp.Or(z.utc, more.utc), cmp.Or(z.offset, more.offset)}
	with, without := cmp.Or(z.offset, z.utc), z.local
	if z.offset != "" {
		without = cmp.Or(without, z.day)
	}
	if with == "" || without == "" {
		return nil
	}
	return fmt.Errorf("%s, %s: %q has a time zone and %q has none; give all of them one, or none", c.table.Name, c.title(), with, without)
}
