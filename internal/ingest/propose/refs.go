package propose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/hopfeed/internal/ingest/schema"
)

// match says how many of a column's sampled values a unique column has.
type match struct {
	from, to *column
	found    int
	naming   naming
}

func (m match) share() float64 { return float64(m.found) / float64(max(1, len(m.from.sample))) }

// holds reports whether the match is a reference. With a name to go by, half the values will do.
// Without, nearly all must match, and be such that chance does not explain it: small numbers are
// found among any table's ids.
func (m match) holds() bool {
	const enough = 10
	if m.naming != unnamed {
		return m.share() >= 0.5
	} else if m.share() < 0.95 || m.found < enough {
		return false
	}
	span := m.to.high - m.to.low
	sparse := m.to.isText || span > 100*float64(m.to.table.rows)
	return sparse || endsInID(m.from.name) && m.from.high-m.from.low >= 0.9*span
}

func (m match) evidence() string {
	values := "values"
	if m.from.sampled {
		values = "sampled values"
	}
	return fmt.Sprintf("%d of %d %s are in %s", m.found, len(m.from.sample), values, m.to)
}

// match looks for every column's sample in every unique column, with one pass over each of those.
// It returns the matches by column, the strongest first.
func (p *proposal) match() (map[*column][]match, error) {
	var all []*column
	holders := map[uint64][]*column{}
	for _, t := range p.tables {
		all = append(all, t.columns...)
		for _, c := range t.columns {
			for _, hash := range c.sample {
				holders[hash] = append(holders[hash], c)
			}
		}
	}
	matches := map[*column][]match{}
	for _, to := range all {
		if to.values == nil {
			continue
		}
		found := map[*column]int{}
		err := to.eachValue(func(_ int64, hash uint64) {
			for _, c := range holders[hash] {
				found[c]++
			}
		})
		if err != nil {
			return nil, err
		}
		for _, from := range all {
			if from == to || len(from.sample) == 0 {
				continue
			}
			m := match{from: from, to: to, found: found[from], naming: namesTable(from.name, to.table.Name, to.name)}
			if from.table == to.table && namesOwnTable(from.name) {
				m.naming = max(m.naming, byEnding)
			}
			if m.naming != unnamed || m.share() >= 0.95 {
				matches[from] = append(matches[from], m)
			}
		}
	}
	for _, list := range matches {
		slices.SortStableFunc(list, func(a, b match) int { return cmp.Or(cmp.Compare(b.naming, a.naming), b.found-a.found) })
	}
	return matches, nil
}

// chooseKey takes the unique column that is named as the table's own id. Failing that, it takes a
// first column that looks like an id or that another table refers to.
func (p *proposal) chooseKey(t *table, matches map[*column][]match) {
	if len(t.Key) > 0 {
		t.say("The key is declared.")
		return
	}
	namesOther := func(c *column) bool {
		return slices.ContainsFunc(matches[c], func(m match) bool { return m.to.table != t && m.naming == byTable && m.holds() })
	}
	rank := func(c *column) int {
		switch own := namesTable(c.name, t.Name, "") == byTable; {
		case plain(c.name) == "id", own && strings.HasSuffix(plain(c.name), "id"):
			return 3
		case own && looksLikeID(c.name):
			return 2
		case c == t.columns[0] && !namesOther(c) && (looksLikeID(c.name) || p.isReferredTo(c, matches)):
			return 1
		}
		return 0
	}
	candidates := slices.DeleteFunc(slices.Clone(t.columns), func(c *column) bool { return rank(c) == 0 })
	slices.SortStableFunc(candidates, func(a, b *column) int { return rank(b) - rank(a) })
	for _, c := range candidates {
		if c.values != nil {
			t.Key = schema.Names{c.name}
			t.say("Key: %s is different in every row.", c.name)
			return
		} else if rank(c) == 3 && c.flaw != "" && splitRole(t.Name) == "" {
			p.doubt(t, "%s is named like the key, but %s", c.name, c.flaw)
		}
	}
	t.say("No key was found, so its ids are row numbers.")
}

func (p *proposal) isReferredTo(c *column, matches map[*column][]match) bool {
	for _, list := range matches {
		if slices.ContainsFunc(list, func(m match) bool { return m.to == c && m.from.table != c.table && m.holds() }) {
			return true
		}
	}
	return false
}

func (c *column) isKey() bool { return slices.Equal(c.table.Key, []string{c.name}) }

// chooseRefs adds a reference for each column that matches one table better than any other.
func (p *proposal) chooseRefs(t *table, matches map[*column][]match) {
	declared := map[string]bool{}
	for _, r := range t.Refs {
		r.Comment = "Declared."
		for _, name := range r.From() {
			declared[name] = true
		}
	}
	for _, c := range t.columns {
		if declared[c.name] || c.name == t.Time {
			continue
		}
		// A table's own key is a reference only if it is named after another table, and a column
		// other than a key is referred to only by name.
		possible := slices.DeleteFunc(slices.Clone(matches[c]), func(m match) bool {
			return c.isKey() && (m.naming != byTable || namesTable(c.name, t.Name, "") == byTable) ||
				!m.to.isKey() && (m.naming != byTable || m.to.table == t) || splitRole(m.to.table.Name) != "" && m.naming != byTable
		})
		holding := slices.DeleteFunc(slices.Clone(possible), func(m match) bool { return !m.holds() })
		switch {
		case len(holding) > 0:
			p.addRef(holding)
		case len(possible) > 0 && possible[0].naming != unnamed:
			t.say("%s is no reference, despite its name: %s.", c.name, possible[0].evidence())
		case c.isKey() || !endsInID(c.name):
		case len(possible) > 0:
			p.doubt(t, "%s may refer to %s; add it to refs, or skip it", c.name, targets(possible))
		default:
			t.say("%s looks like an id but matches no table. It is a feature unless you skip it.", c.name)
		}
	}
}

// addRef takes the best of the matches that hold, unless another table fits as well.
func (p *proposal) addRef(holding []match) {
	best := holding[0]
	rivals := slices.DeleteFunc(holding, func(m match) bool { return m.naming < best.naming || m.found < best.found })
	if i := slices.IndexFunc(rivals, func(m match) bool { return m.to.isKey() }); i >= 0 {
		best = rivals[i]
	}
	c := best.from
	if slices.ContainsFunc(rivals, func(m match) bool { return m.to.table != best.to.table }) {
		p.doubt(c.table, "%s may refer to %s; add it to refs, or skip it", c.name, targets(rivals))
		return
	}
	ref := &schema.Ref{Name: strings.ReplaceAll(c.name, ":", "_"), Table: best.to.table.Name, Columns: schema.Names{c.name}}
	if !best.to.isKey() {
		ref.To = schema.Names{best.to.name}
	}
	if ref.Comment = best.evidence(); best.naming == unnamed {
		ref.Comment += ", though the names differ"
	}
	if c.gaps > 0 {
		ref.Comment += "; empty in " + count(c.gaps, "row")
	}
	ref.Comment += "."
	c.table.Refs = append(c.table.Refs, ref)
}

func targets(matches []match) string {
	var names []string
	for _, m := range matches {
		names = append(names, m.to.String())
	}
	return strings.Join(names, " or ")
}
