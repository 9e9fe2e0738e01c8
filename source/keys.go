package source

import (
	"context"
	"math"
	"math/bits"
	"slices"
	"strconv"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/tables/store"
	"example.com/hopfeed/table"
)

// tableRef is what a source needs to check a table's requests and send them to their owners.
type tableRef struct {
	table.Info
	tag    uint64
	nodes  *graph.NodeType // whose ids the table uses; nil if none's
	column *graph.Column   // describes its rows to a gather
}

// A store knows a row by a 64-bit key, which is its id. But nodes with text ids, and those of a
// mutable column, have their row at import counted from firstRowKey.
const firstRowKey = math.MinInt64

func rowOfKey(nodes *graph.NodeType, key int64) (row uint32, isNode bool) {
	offset := uint64(key - firstRowKey)
	return uint32(offset), offset < uint64(nodes.Count)
}

func (t *tableRef) keyedByRow() bool {
	return t.nodes != nil && (t.Kind == table.Column || t.nodes.HasTextIDs())
}

// fullName returns the name under which a store knows a table or a column.
func (s *Source) fullName(name string) string {
	if columns, _ := s.graph.NodeColumns(name); len(columns) == 1 {
		return columns[0].String()
	}
	return name
}

// findTable returns a table or a mutable column, and whether it was known before.
func (s *Source) findTable(ctx context.Context, name string) (t *tableRef, cached bool, err error) {
	known, cached := s.tables.known.Load(name)
	if !cached {
		known, cached = s.tables.known.Load(s.fullName(name))
	}
	if cached {
		return known.(*tableRef), true, nil
	}
	nearest := max(firstPart, slices.IndexFunc(s.tables.stores, func(own *store.Store) bool { return own != nil }))
	t, err = s.fetchTable(ctx, name, nearest)
	return t, false, err
}

func (s *Source) fetchTable(ctx context.Context, name string, part int) (*tableRef, error) {
	columns, _ := s.graph.NodeColumns(name)
	switch {
	case name == "":
		return nil, fault.Invalidf("the table's name is missing")
	case len(columns) > 1:
		return nil, fault.Invalidf("several types have a column %q; name one, such as %q", name, columns[0])
	}
	name = s.fullName(name)
	var reply store.Reply
	err := s.callPart(ctx, part, &store.Call{Verb: store.VerbList, Table: name}, &reply)
	switch {
	case fault.CodeOf(err) == fault.NotFound && len(columns) == 1:
		return nil, fault.Invalidf("column %q is read-only; to change it, serve it with --mutable %s, or open it with Options.Tables.Mutable", name, name)
	case err != nil:
		return nil, err
	}
	return s.remember(name, &reply)
}

func (s *Source) remember(name string, reply *store.Reply) (t *tableRef, err error) {
	if len(reply.Tables) != 1 || len(reply.Tags) != 1 || reply.Tables[0].RowBytes() <= 0 {
		return nil, fault.New(fault.Corrupt, "the owner's description of table %q is malformed", name)
	}
	t = &tableRef{Info: reply.Tables[0], tag: reply.Tags[0]}
	t.Spec, t.Workers = store.CloneSpec(t.Spec), nil
	switch only := s.graph.NodeTypes[0]; {
	case t.NodeType != "":
		if t.nodes, err = s.graph.NodeType(t.NodeType); err != nil {
			return nil, err
		}
	case only.Name == "" && t.Sync == nil && (t.Rows == 0 || !only.HasTextIDs()):
		t.nodes = only
	}
	t.column = &graph.Column{Name: t.Name, Nodes: t.nodes, DType: t.DType, Shape: t.Shape}
	if t.Kind == table.Column {
		s.tables.mutable.Store(name, true)
	}
	s.tables.known.Store(name, t)
	return t, nil
}

// withTable calls work with a table. If work is refused and the table turns out to have been
// replaced since this source last saw it, so that nothing was done, it calls work once more.
func withTable[T any](ctx context.Context, s *Source, name string, work func(context.Context, *tableRef) (T, error)) (result T, err error) {
	t, cached, err := s.findTable(ctx, name)
	if err != nil {
		return result, err
	}
	result, err = work(ctx, t)
	if code := fault.CodeOf(err); !cached || code != fault.NotFound && code != fault.Invalid {
		return result, err
	}
	s.tables.known.Delete(t.Name)
	switch now, _, missing := s.findTable(ctx, name); {
	case fault.CodeOf(missing) == fault.NotFound:
		return result, missing
	case missing == nil && now.tag != t.tag:
		return work(ctx, now)
	}
	return result, err
}

// onTable is withTable as a call of its own, which Close waits for.
func onTable[T any](ctx context.Context, s *Source, name string, work func(context.Context, *tableRef) (T, error)) (T, error) {
	return run(ctx, s, func(ctx context.Context) (T, error) { return withTable(ctx, s, name, work) })
}

// share is the ids of a request that one part owns.
type share struct {
	keys   []int64
	places []uint32 // of each among the request's ids; nil if it has them all
}

// route divides ids among their owners: those at places, or with nil all. rows may give each id's
// row in the graph, to spare the search.
func (t *tableRef) route(parts int, ids blocks.IDs, rows []uint32, places []uint32) (_ []share, err error) {
	if err := t.checkIDs(ids); err != nil {
		return nil, err
	}
	shares, byRow := make([]share, parts), t.keyedByRow()
	if t.Sync != nil {
		parts = 1
	}
	if parts == 1 && !byRow && places == nil {
		shares[firstPart].keys = ids.Ints
		return shares, nil
	}
	if t.nodes != nil && len(rows) != ids.Len() && (byRow || parts > 1) {
		if rows, err = t.nodes.AppendRows(nil, ids); err != nil {
			return nil, err
		}
	}
	if places == nil {
		places = ascending(nil, ids.Len())
	}
	keys := ids.Ints
	if byRow {
		keys = make([]int64, ids.Len())
	}
	// Finding the owners is a pass of its own, so that its cache misses overlap.
	owners := make([]uint16, len(places))
	for n, i := range places {
		var part int
		if t.nodes != nil && len(rows) > 0 && rows[i] != blocks.NoRow {
			if part, _ = t.nodes.Locate(rows[i]); byRow {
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
	divide(shares, keys, places, owners)
	return shares, nil
}

// divide gives each share the keys, among those at places, that its part owns.
func divide(shares []share, keys []int64, places []uint32, owners []uint16) {
	next := make([]int, len(shares))
	for _, part := range owners {
		next[part]++
	}
	sortedKeys, sortedPlaces, first := make([]int64, len(places)), make([]uint32, len(places)), 0
	for part, count := range next {
		if shares[part].keys = sortedKeys[first:][:count]; count < len(keys) {
			shares[part].places = sortedPlaces[first:][:count]
		}
		next[part], first = first, first+count
	}
	for n, i := range places {
		at := next[owners[n]]
		sortedKeys[at], sortedPlaces[at], next[owners[n]] = keys[i], i, at+1
	}
}

func (t *tableRef) checkIDs(ids blocks.IDs) error {
	switch {
	case len(ids.Text) > 0 && len(ids.Ints) > 0:
		return fault.Invalidf("the ids mix integers and text")
	case len(ids.Text) > 0 && (t.nodes == nil || !t.nodes.HasTextIDs()):
		return fault.Invalidf("id %s is text, but table %q has integer ids", ids.Quote(0), t.Name)
	case t.Rows > 0:
		if i := slices.IndexFunc(ids.Ints, func(id int64) bool { return id < 0 || id >= t.Rows }); i >= 0 {
			return fault.Invalidf("unknown id %d: table %q has rows 0 to %d", ids.Ints[i], t.Name, t.Rows-1)
		}
	}
	return nil
}

// strangerKey returns the key of an id that is no node, in a table that is keyed by row.
func (t *tableRef) strangerKey(ids blocks.IDs, i int) (key int64, err error) {
	if t.Kind == table.Column {
		return 0, unknownNode(ids, i, t.Name)
	}
	if len(ids.Text) == 0 {
		key = ids.Ints[i]
	} else if key, err = strconv.ParseInt(ids.Text[i], 10, 64); err != nil || strconv.FormatInt(key, 10) != ids.Text[i] {
		return 0, fault.Invalidf("unknown id %s: beside the nodes of the graph, table %q takes only integer ids", ids.Quote(i), t.Name)
	}
	if key < firstRowKey+math.MaxUint32 {
		return 0, fault.Invalidf("id %d is among the lowest 2³², which table %q keeps for its nodes", key, t.Name)
	}
	return key, nil
}

// idsOf is the inverse of route's keys.
func (t *tableRef) idsOf(keys []int64) (ids blocks.IDs) {
	if !t.keyedByRow() {
		return blocks.IDs{Ints: keys}
	}
	for _, key := range keys {
		if row, isNode := rowOfKey(t.nodes, key); isNode {
			t.nodes.AppendIDs(&ids, []uint32{row})
		} else if t.nodes.HasTextIDs() {
			ids.Text = append(ids.Text, strconv.FormatInt(key, 10))
		}
	}
	return ids
}

// owners returns the parts that can hold rows of the table.
func (s *Source) owners(t *tableRef) []int {
	if t.Sync != nil {
		return []int{firstPart}
	}
	return allParts(s.graph)
}

// busyParts returns those that have a share.
func busyParts(shares []share) (parts []int) {
	for part := range shares {
		if len(shares[part].keys) > 0 {
			parts = append(parts, part)
		}
	}
	return parts
}
