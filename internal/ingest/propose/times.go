package propose

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"example.com/hopfeed/internal/ingest/schema"
	"example.com/hopfeed/internal/ingest/tabular"
)

// Numbers between these, under a name like a time's, are taken for seconds since 1970.
const earliestSeconds, latestSeconds = 1e8, 5e9

const (
	timeWords = "time timestamp datetime date ts day at on when t dat epoch unix utc"
	// These name the moment at which a row came to be, and those below some other.
	startWords = "placed ordered purchase purchased joined signup registered posted sent event start started"
	otherWords = "dob birth born birthday birthdate updated update modified edited deleted last expires expiry expiration due end ended closed"
)

// holdsTimes reports whether the column has dates, or numbers that are them in units of a second.
func (c *column) holdsTimes(unit float64) bool {
	if c.isDate || c.isText {
		return c.isDate && unit == 1 && c.low <= c.high
	}
	return hasWord(c.name, timeWords+" created") && c.low <= c.high && c.low >= earliestSeconds*unit && c.high <= latestSeconds*unit
}

// timeRank says how well a column's name suits the time of its rows; 0 is not at all.
func (c *column) timeRank() int {
	rest := slices.DeleteFunc(words(c.name), func(w string) bool { return hasWord(w, timeWords) })
	switch {
	case hasWord(c.name, otherWords), 2*c.gaps > c.table.rows:
		return 0
	case hasWord(c.name, "created creation inserted"):
		return 4
	case len(rest) == 0, slices.Contains(stems(c.table.Name), strings.Join(rest, "")):
		return 3
	case hasWord(c.name, startWords):
		return 2
	}
	return 1
}

// chooseTime takes the best named of a table's dates, and points out those that lie after it.
func (p *proposal) chooseTime(t *table, loaded *tabular.Table) error {
	var dates []*column
	for _, c := range t.columns {
		if c.holdsTimes(1) {
			dates = append(dates, c)
		} else if c.holdsTimes(1e3) || c.holdsTimes(1e6) || c.holdsTimes(1e9) {
			p.doubt(t, "%s seems to be a time in parts of a second; to use it, convert it to seconds or dates", c.name)
		}
	}
	if len(dates) == 0 {
		return nil
	}
	slices.SortStableFunc(dates, func(a, b *column) int { return cmp.Or(b.timeRank()-a.timeRank(), cmp.Compare(a.gaps, b.gaps)) })
	best := dates[0]
	if best.timeRank() == 0 {
		t.say("%s does not seem to say when a row came to be, so it is no time.", best.name)
		return nil
	}
	t.time, t.Time = best, best.name
	day := func(seconds float64) string { return time.Unix(int64(seconds), 0).UTC().Format(time.DateOnly) }
	if t.say("Time: %s runs from %s to %s.", best.name, day(best.low), day(best.high)); best.gaps > 0 {
		t.say("It is empty in %s, which would never be sampled.", count(best.gaps, "row"))
	}
	if !best.isDate {
		t.Types = map[string]string{best.name: schema.Seconds}
	}
	for _, other := range dates[1:] {
		if other.timeRank() == best.timeRank() && other.gaps == best.gaps {
			p.doubt(t, "%s could be its time as well as %s", other.name, best.name)
		}
		from := func(c *column) *tabular.Column { return loaded.Columns[slices.Index(t.columns, c)] }
		later, err := countLater(from(other), from(best))
		if err != nil {
			return err
		} else if later > 0 {
			t.say("%s is later than that in %s. If it was filled in afterwards it leaks the future: skip it.", other.name, count(later, "row"))
		}
	}
	return nil
}

// countLater counts the rows in which a is above b.
func countLater(a, b *tabular.Column) (later int64, err error) {
	as, bs := make([]float64, min(blockRows, a.Rows)), make([]float64, min(blockRows, a.Rows))
	for first := int64(0); first < a.Rows; first += blockRows {
		n := min(blockRows, a.Rows-first)
		if err := cmp.Or(a.Floats(first, as[:n]), b.Floats(first, bs[:n])); err != nil {
			return 0, err
		}
		for i := range n {
			if as[i] > bs[i] {
				later++
			}
		}
	}
	return later, nil
}

// inheritTimes gives a table without a time that of a table which it refers to. Each round looks
// only at times from the rounds before, so no cycle can arise.
func (p *proposal) inheritTimes() {
	for changed := true; changed; {
		chosen := map[*table]*schema.Ref{}
		for _, t := range p.tables {
			if timed := p.timedRefs(t); t.time == nil && len(timed) > 0 && t.gapsOf(timed[0]) == 0 {
				chosen[t] = timed[0]
			}
		}
		for t, r := range chosen {
			parent := p.table(r.Table)
			t.time, t.Time = parent.time, r.Name+"."+parent.Time
			if parent.time.table != parent {
				t.Time = r.Name + ".time"
			}
			t.say("It has no time of its own, although %s has one. Without a time, rows from after a seed's time would be", r.Table)
			t.say("sampled, which leaks the future. %s is right only if each row was known by then.", t.Time)
		}
		changed = len(chosen) > 0
	}
	for _, t := range p.tables {
		if timed := p.timedRefs(t); t.time == nil && len(timed) > 0 {
			p.doubt(t, "it has no time although %s has one, which leaks the future; a time through %s would hide the %s without that reference",
				timed[0].Table, timed[0].Name, count(t.gapsOf(timed[0]), "row"))
		}
	}
}

// timedRefs returns the references to tables with a time: those without gaps first, then the latest.
func (p *proposal) timedRefs(t *table) []*schema.Ref {
	refs := slices.DeleteFunc(slices.Clone(t.Refs), func(r *schema.Ref) bool { return p.table(r.Table).time == nil })
	slices.SortStableFunc(refs, func(a, b *schema.Ref) int {
		return cmp.Or(cmp.Compare(t.gapsOf(a), t.gapsOf(b)), cmp.Compare(p.table(b.Table).time.mean, p.table(a.Table).time.mean))
	})
	return refs
}

func (t *table) gapsOf(r *schema.Ref) (gaps int64) {
	for _, name := range r.From() {
		if c := t.column(name); c != nil {
			gaps = max(gaps, c.gaps)
		}
	}
	return gaps
}
