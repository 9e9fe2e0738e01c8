package tables

import (
	"math"
	"math/bits"
	"slices"
	"strconv"

	"github.com/zeebo/xxh3"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/table"
)

// A store knows a row by a 64-bit key, which is its id. But nodes with text ids, and those of a
// mutable column, have their row at import counted from firstRowKey.
const firstRowKey = math.MinInt64

func rowOfKey(nodes *graph.NodeType, key int64) (row uint32, isNode bool) {
	offset := uint64(key - firstRowKey)
	return uint32(offset), offset < uint64(nodes.Count)
}

func (t *Table) keyedByRow() bool {
	return t.Nodes != nil && (t.Kind == table.Column || t.Nodes.HasTextIDs())
}

// integerOf returns the integer that a text id spells, if it does so in the usual way.
func integerOf(id string) (n int64, ok bool) {
	n, err := strconv.ParseInt(id, 10, 64)
	return n, err == nil && strconv.FormatInt(n, 10) == id
}

// identify is the stores' Part.Identify.
func (c *Client) identify(spec *table.Spec) func(key int64) uint64 {
	t, err := c.tableOf(table.Info{Spec: *spec})
	if err != nil || !t.keyedByRow() {
		return nil
	}
	return func(key int64) uint64 {
		if _, isNode := rowOfKey(t.Nodes, key); !isNode {
			return uint64(key)
		}
		id := t.idsOf([]int64{key}).Text[0]
		if n, ok := integerOf(id); ok { // so an id keeps its value if another import takes it as an integer
			return uint64(n)
		}
		return xxh3.HashString(id)
	}
}

// added is the stores' Growth.Added.
func (c *Client) added(spec *table.Spec, key int64) bool {
	nodes, _ := c.opened.NodeType(spec.NodeType) // only tables of nodes are keyed by row
	return isLaterRow(nodes, key)
}

// isLaterRow reports whether a key stands for a row that only a later version has.
func isLaterRow(nodes *graph.NodeType, key int64) bool {
	offset := uint64(key - firstRowKey)
	return offset >= uint64(nodes.Count) && offset < math.MaxUint32
}

// partIDs is the ids of a request that one part owns.
type partIDs struct {
	keys   []int64
	places []uint32 // of each among the request's ids; nil if it has them all
}

// route divides ids among their owners: those at places, or with nil all. rows may give each id's
// row in the graph, to spare the search. The places of removed nodes go to no part.
func (t *Table) route(g *graph.Graph, ids blocks.IDs, rows, places []uint32) (byPart []partIDs, removed []uint32, err error) {
	if err = t.checkIDs(ids); err == nil && t.followsNodes(g) {
		rows, places, removed, err = t.withoutRemoved(ids, rows, places)
	} else if g.Version() > 0 && slices.Contains(rows, blocks.NoRow) {
		rows = nil // a numbered row stays where its removed node was
	}
	if err == nil {
		byPart, err = t.byOwner(g.Parts(), ids, rows, places)
	}
	return byPart, removed, err
}

func everyPlace(count int) []uint32 {
	places := make([]uint32, count)
	for i := range places {
		places[i] = uint32(i)
	}
	return places
}

func (t *Table) byOwner(parts int, ids blocks.IDs, rows, places []uint32) (_ []partIDs, err error) {
	byPart, byRow := make([]partIDs, parts), t.keyedByRow()
	if t.Sync != nil {
		parts = 1
	}
	if parts == 1 && !byRow && places == nil {
		byPart[firstPart].keys = ids.Ints
		return byPart, nil
	}
	if t.Nodes != nil && len(rows) != ids.Len() && (byRow || parts > 1) {
		if rows, err = t.Nodes.AppendAllRows(nil, ids); err != nil {
			return nil, err
		}
	}
	if places == nil {
		places = everyPlace(ids.Len())
	}
	keys := ids.Ints
	if byRow {
		keys = make([]int64, ids.Len())
	}
	// Finding the owners is a pass of its own, so that its cache misses overlap.
	owners := make([]uint16, len(places))
	for n, i := range places {
		var part int
		// An id that is its own key stays with its part when an update makes it a node's.
		if t.Nodes != nil && len(rows) > 0 && rows[i] != blocks.NoRow && (byRow || int(rows[i]) < t.Nodes.Imported) {
			if part, _ = t.Nodes.Locate(rows[i]); byRow {
				keys[i] = firstRowKey + int64(rows[i])
			}
		} else {
			if byRow {
				if keys[i], err = t.strangerKey(ids, int(i)); err != nil {
					return nil, err
				}
			}
			owner, _ := bits.Mul64(keyed.Mix(uint64(keys[i])), uint64(parts))
			part = int(owner)
		}
		owners[n] = uint16(part)
	}
	divide(byPart, keys, places, owners)
	return byPart, nil
}

// divide gives each part the keys, among those at places, that it owns.
func divide(byPart []partIDs, keys []int64, places []uint32, owners []uint16) {
	next := make([]int, len(byPart))
	for _, part := range owners {
		next[part]++
	}
	sortedKeys, sortedPlaces, first := make([]int64, len(places)), make([]uint32, len(places)), 0
	for part, count := range next {
		if byPart[part].keys = sortedKeys[first:][:count]; count < len(keys) {
			byPart[part].places = sortedPlaces[first:][:count]
		}
		next[part], first = first, first+count
	}
	for n, i := range places {
		at := next[owners[n]]
		sortedKeys[at], sortedPlaces[at], next[owners[n]] = keys[i], i, at+1
	}
}

func (t *Table) checkIDs(ids blocks.IDs) error {
	switch {
	case len(ids.Text) > 0 && len(ids.Ints) > 0:
		return fault.Invalidf("the ids mix integers and text")
	case len(ids.Text) > 0 && (t.Nodes == nil || !t.Nodes.HasTextIDs()):
		return fault.Invalidf("id %s is text, but table %q has integer ids", ids.Quote(0), t.Name)
	case t.Rows > 0:
		if i := slices.IndexFunc(ids.Ints, func(id int64) bool { return id < 0 || id >= t.Rows }); i >= 0 {
			return fault.Invalidf("unknown id %d: table %q has rows 0 to %d", ids.Ints[i], t.Name, t.Rows-1)
		}
	}
	return nil
}

// strangerKey returns the key of an id that is no node, in a table that is keyed by row.
func (t *Table) strangerKey(ids blocks.IDs, i int) (key int64, err error) {
	if t.Kind == table.Column {
		return 0, fault.Invalidf("unknown id %s: column %q has rows only for the nodes of the graph", ids.Quote(i), t.Name)
	}
	var ok bool
	if len(ids.Text) == 0 {
		key = ids.Ints[i]
	} else if key, ok = integerOf(ids.Text[i]); !ok {
		return 0, fault.Invalidf("unknown id %s: beside the nodes of the graph, table %q takes only integer ids", ids.Quote(i), t.Name)
	}
	if key < firstRowKey+math.MaxUint32 {
		return 0, fault.Invalidf("id %d is among the lowest 2³², which table %q keeps for its nodes", key, t.Name)
	}
	return key, nil
}

// idsOf is the inverse of route's keys.
func (t *Table) idsOf(keys []int64) (ids blocks.IDs) {
	if !t.keyedByRow() {
		return blocks.IDs{Ints: keys}
	}
	for _, key := range keys {
		if row, isNode := rowOfKey(t.Nodes, key); isNode {
			t.Nodes.AppendIDs(&ids, []uint32{row})
		} else if t.Nodes.HasTextIDs() {
			ids.Text = append(ids.Text, strconv.FormatInt(key, 10))
		}
	}
	return ids
}

// owners returns the parts that can hold rows of the table.
func (c *Client) owners(t *Table) []int {
	if t.Sync != nil {
		return []int{firstPart}
	}
	return AllParts(c.graph)
}

// busyParts returns those that own some of the ids.
func busyParts(byPart []partIDs) (parts []int) {
	for part := range byPart {
		if len(byPart[part].keys) > 0 {
			parts = append(parts, part)
		}
	}
	return parts
}
