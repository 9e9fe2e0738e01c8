package tabular

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// chooseEnds finds the two ends of an edge list, by the first of these rules that settles each:
//
//  1. --src and --dst;
//  2. the known names, and those of the node types;
//  3. the first columns that can hold ids, unless the values suggest others too.
func (t *Table) chooseEnds() error {
	src, dst, err := t.namedEnds()
	if err != nil {
		return err
	}
	rest := slices.DeleteFunc(t.usable(), func(c *Column) bool { return c == src || c == dst || c.inFolders })
	attributes := slices.DeleteFunc(slices.Clone(rest), func(c *Column) bool { return !c.isAttribute() })
	rest = append(slices.DeleteFunc(rest, (*Column).isAttribute), attributes...)
	if src == nil && dst == nil && t.Counting == AnyIDs {
		var other []*Column
		if rest, other = withIndex(rest); other == nil {
			other = t.otherEnds(rest)
		}
		if other != nil {
			return fmt.Errorf("%s can be read in two ways; give %s, or %s", t.Name, t.endFlags(other), t.endFlags(rest))
		}
	}
	t.Keys = []*Column{src, dst}
	for i := range t.Keys {
		if t.Keys[i] == nil && len(rest) == 0 {
			return fmt.Errorf("%s: an edge list needs two columns, and this has %s; if the separator was missed, give --separator", t.Name, listNames(t.Names()))
		} else if t.Keys[i] == nil {
			t.Keys[i], rest = rest[0], rest[1:]
		}
	}
	t.note("source %s, destination %s", t.Keys[0].title(), t.Keys[1].title())
	return nil
}

// withIndex puts a pandas index, which Parquet stores last, first if the other columns cannot be both
// ends. If either could be, it returns the index's reading too.
func withIndex(columns []*Column) (ordered, other []*Column) {
	isIndex := func(c *Column) bool { return c.isPandasIndex && !c.isNamedLikeAnAttribute() }
	rest := slices.DeleteFunc(slices.Clone(columns), isIndex)
	index := slices.DeleteFunc(slices.Clone(columns), func(c *Column) bool { return !isIndex(c) })
	switch {
	case len(index) == 0:
	case len(rest) < 2 || rest[1].isAttribute():
		return append(index, rest...), nil
	case len(index) > 1 || !index[0].isRange && plain(index[0].Name) != "id" && !rest[1].isNamedLikeAnID():
		return columns, append(index, rest...)
	}
	return columns, nil
}

func (t *Table) endFlags(ends []*Column) string {
	name := func(c *Column) string {
		if c.unnamed {
			return strconv.Itoa(1 + slices.Index(t.fields, c))
		}
		return strconv.Quote(c.Name)
	}
	return fmt.Sprintf("--src %s --dst %s", name(ends[0]), name(ends[1]))
}

// namedEnds returns the ends that flags or names settle.
func (t *Table) namedEnds() (src, dst *Column, err error) {
	src, srcErr := t.choose("--src", t.hints.Src, "START_ID", sourceNames)
	dst, dstErr := t.choose("--dst", t.hints.Dst, "END_ID", targetNames)
	called := func(word string) *Column { return t.byName([]string{word, word + "id"}) }
	types := t.hints.Words
	// These names count only together.
	for _, pair := range [][]string{types[:min(2, len(types))], {"subject", "object"}, {"u", "v"}, {"row", "col"}} {
		if src == nil && dst == nil && len(pair) == 2 {
			if a, b := called(pair[0]), called(pair[1]); a != nil && b != nil && a != b {
				src, dst = a, b
			}
		}
	}
	// A table of one of the types has its own id, and a column named after the other, or the relation.
	if id := t.byName([]string{"id"}); src == nil && dst == nil && id != nil && len(types) >= 2 {
		if other := cmp.Or(called(types[1]), called(types[len(types)-1])); other != nil && other != id {
			return id, other, nil
		} else if other := called(types[0]); other != nil && other != id {
			return other, id, nil
		}
	}
	// "user,friend,start,end" and "user,item,source" more likely hold times and an origin.
	late := func(c *Column) bool { return c == nil || slices.Index(t.usable(), c) > 1 && !c.inFolders }
	switch {
	case t.hints.Src+t.hints.Dst == "" && late(src) && late(dst) && (src == nil || dst == nil || src.Name == "start" || plain(src.Name) == "start" && src.holdsTimes()):
		src, dst = nil, nil
	case src != dst || src == nil:
	case t.hints.Src == "":
		src = nil
	case t.hints.Dst == "":
		dst = nil
	default:
		err = fmt.Errorf("%s: --src and --dst name the same column", t.Name)
	}
	return src, dst, cmp.Or(srcErr, dstErr, err)
}

// isAttribute reports whether a column's name or kind says that it holds no ids.
func (c *Column) isAttribute() bool {
	return c.isNamedLikeAnAttribute() || c.kind == dateKind || c.isVector || c.isPandasIndex && len(c.table.fields) > 2
}

func (c *Column) isNamedLikeAnAttribute() bool { return slices.Contains(attributeNames, plain(c.Name)) }

func (c *Column) endsInID() bool { return strings.HasSuffix(plain(c.Name), "id") }

func (c *Column) isNamedLikeAnID() bool {
	return idSuffix.MatchString(c.Name) || slices.Contains(slices.Concat(idNames, vagueIDNames, otherWords), plain(c.Name))
}

// pairedSource matches a source's name, as plain gives it, that counts only beside its destination's.
var pairedSource = regexp.MustCompile(`^(?:(sender|origin|follower|h)(|id|name)|(src|source|from|start|origin|sender)(\w*id|addr|address|ip|account|user|station|airport))$`)

var pairedTargets = map[string]string{
	"src": "dst dest", "source": "target destination dest", "from": "to", "start": "end", "h": "t",
	"origin": "dest destination", "sender": "receiver recipient", "follower": "followee followed",
}

// pairedEnds returns the first two columns with names such as from_address and to_address, or nil.
func pairedEnds(columns []*Column) []*Column {
	for _, src := range columns {
		if m := pairedSource.FindStringSubmatch(plain(src.Name)); m != nil {
			for word := range strings.FieldsSeq(pairedTargets[m[1]+m[3]]) {
				if i := slices.IndexFunc(columns, func(c *Column) bool { return plain(c.Name) == word+m[2]+m[4] }); i >= 0 {
					return []*Column{src, columns[i]}
				}
			}
		}
	}
	return nil
}

// otherEnds returns two columns that are as likely to be the ends as the first two, or nil.
func (t *Table) otherEnds(columns []*Column) []*Column {
	if len(columns) < 3 || columns[2].isAttribute() {
		return nil
	}
	a, b, c := columns[0], columns[1], columns[2]
	ids := slices.DeleteFunc(slices.Clone(columns), func(c *Column) bool { return !c.isNamedLikeAnID() })
	sameType := len(t.hints.Words) < 2 || t.hints.Words[0] == t.hints.Words[1]
	pair, stem := pairedEnds(columns), func(c *Column) string { return digitRun.ReplaceAllString(plain(c.Name), "") }
	switch {
	case pair != nil && slices.Contains(pair, a) && slices.Contains(pair, b):
		return nil
	case pair != nil && (!a.isNamedLikeAnID() || !b.isNamedLikeAnID() || plain(a.Name) == "id" || slices.Contains(pair, a) || slices.Contains(pair, b)):
		return pair
	case a.counts && a.endsInID() && b.endsInID() && slices.Contains(targetNames, plain(c.Name)):
		return []*Column{b, c} // ACTIONID,USERID,TARGETID
	case len(ids) >= 2 && ids[0] != a && idSuffix.MatchString(ids[0].Name) && idSuffix.MatchString(ids[1].Name):
		return ids // sent,user_id,item_id
	case len(ids) >= 3 && ids[2] == c && idSuffix.MatchString(c.Name) && (plain(a.Name) == "id" || a.counts || a.distinct && !b.distinct):
		return ids[1:] // the row's own id comes first
	case a.isNamedLikeAnID() && b.isNamedLikeAnID() || len(a.samples) == 0:
		return nil
	case a.holdsTimes() && !b.holdsTimes() && !c.holdsTimes():
		return []*Column{b, c}
	case a.kind == textKind && b.kind == textKind && c.kind == textKind && !a.shares(b) && b.shares(c):
		return []*Column{b, c} // relation, head, tail
	case !c.unnamed && c.kind == numberKind && !c.endsInID() && stem(a) != stem(c):
		return nil // user_id,title,plays
	case b.kind == textKind && a.kind == c.kind && (sameType || a.kind == textKind) && !a.shares(b) && (a.shares(c) || a.kind == textKind && b.isCoarserThan(c)):
		return []*Column{a, c} // head, relation, tail
	case sameType && len(a.samples) >= 100 && b.largest() >= 0 && b.largest() < a.largest()/10 && c.largest() > a.largest()/2 && c.largest()/2 < a.largest():
		return []*Column{a, c} // the same in numbers
	}
	return nil
}

// holdsTimes reports whether all samples are seconds or milliseconds of the years 2000 to 2040.
func (c *Column) holdsTimes() bool {
	return len(c.samples) > 0 && !slices.ContainsFunc(c.samples, func(s string) bool {
		v, _ := strconv.ParseFloat(s, 64)
		return (v < 946e6 || v > 2209e6) && (v < 946e9 || v > 2209e9)
	})
}

func (c *Column) sampleSet() map[string]bool {
	set := map[string]bool{}
	for _, s := range c.samples {
		set[s] = true
	}
	return set
}

func (c *Column) shares(other *Column) bool {
	set := c.sampleSet()
	return slices.ContainsFunc(other.samples, func(s string) bool { return set[s] })
}

// isCoarserThan reports whether a column has few distinct values, and no more than another of single words.
func (c *Column) isCoarserThan(other *Column) bool {
	return len(c.sampleSet()) <= min(len(other.sampleSet()), max(20, len(c.samples)/2)) && !slices.ContainsFunc(other.samples, func(s string) bool { return strings.Contains(s, " ") })
}

// largest returns the largest sample, or -1 unless all are integers.
func (c *Column) largest() (most int64) {
	for _, s := range c.samples {
		v, err := strconv.ParseInt(s, 10, 64)
		if most = max(most, v); err != nil {
			return -1
		}
	}
	return most
}

// refuseOtherReadings returns an error for text that may be no edge list, but an adjacency matrix.
func (t *Table) refuseOtherReadings(header []string, data []row) error {
	if t.role != EdgeList || t.hints.Src+t.hints.Dst+t.hints.EdgeLayout != "" || len(data) < 3 || t.text.head.isMatrixMarket() {
		return nil
	}
	width, labelled := len(data[0].cells), len(header) > 3
	var numbers, zeros, ones int
	diagonalIsZero := true
	for i, r := range data {
		labelled = labelled && i+1 < len(header) && r.cells[0] == header[i+1]
		for j, cell := range r.cells {
			switch v, err := strconv.ParseFloat(cell, 64); {
			case err != nil:
				continue
			case v == 0:
				zeros++
			case v == 1:
				ones++
				fallthrough
			default:
				diagonalIsZero = diagonalIsZero && i != j
			}
			numbers++
		}
	}
	square := header == nil && numbers == width*len(data) && (len(data) == width || !t.text.head.ended && width > len(data))
	if labelled || square && (zeros+ones == numbers || diagonalIsZero || width > 8 && 2*zeros > numbers) {
		return errors.New("it can be read in two ways; give --edge-layout matrix for an adjacency matrix, or --src 1 --dst 2 for an edge list")
	}
	return nil
}
