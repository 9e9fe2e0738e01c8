package ingest

import (
	"context"
	"fmt"
	"math/bits"
	"slices"
	"strconv"

	"golang.org/x/text/unicode/norm"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/summary"
	"example.com/hopfeed/internal/ingest/schema"
	"example.com/hopfeed/internal/ingest/tabular"
)

// blockRows is how many rows a pass over a column handles at a time.
const blockRows = 1 << 16

// nodeSet is a node type under construction.
type nodeSet struct {
	*schema.Nodes
	index           int
	table           *table // if it is one
	text            bool
	samples         []string
	list            *input
	columns, splits []*input

	count  int64
	ids    *build.IDs // nil if ids are rows
	direct []uint32   // if the ids lie close together: the row of each, from lowest on
	lowest int64
	ranks  []rankedWord // in place of direct, if the ids are small and ascend
	origin string       // what decided which nodes there are
}

// eachBlock calls visit with consecutive ranges of up to step rows.
func (im *importer) eachBlock(rows, step int64, visit func(first int64, n int) error) error {
	for first := int64(0); first < rows; first += step {
		if err := context.Cause(im.ctx); err != nil {
			return err
		}
		if err := visit(first, int(min(step, rows-first))); err != nil {
			return err
		}
	}
	return nil
}

// eachInt calls visit with blocks of a column of whole numbers.
func (im *importer) eachInt(c *tabular.Column, visit func(first int64, values []int64) error) error {
	values := make([]int64, min(blockRows, c.Rows))
	return im.eachBlock(c.Rows, blockRows, func(first int64, n int) error {
		if err := c.Ints(first, values[:n]); err != nil {
			return err
		}
		return visit(first, values[:n])
	})
}

// settleNodes decides which nodes a type has that is no table.
func (im *importer) settleNodes(n *nodeSet) error {
	if err := im.chooseNodes(n); err != nil {
		return err
	}
	if err := build.CheckCount(n.count); err != nil {
		return fmt.Errorf("%s: %w", n.origin, err)
	}
	if n.ids != nil && n.ids.AreRows() {
		n.ids = nil
	}
	n.tabulate()
	if n.text && n.ids != nil {
		im.warnOfTwins(n.ids)
	}
	return nil
}

func (im *importer) makeNodes(n *nodeSet, out *build.Nodes) error {
	if n.table == nil {
		if err := im.settleNodes(n); err != nil {
			return err
		}
	}
	*out = build.Nodes{Name: n.Type, Count: n.count, IDs: n.ids}
	if n.list != nil {
		var err error
		if out.Columns, err = im.ownColumns(n.list); err != nil {
			return err
		}
	}
	for _, in := range n.columns {
		column, err := im.nodeColumn(n, in)
		if err != nil {
			return err
		}
		out.Columns = append(out.Columns, column)
	}
	for _, in := range n.splits {
		split, err := im.nodeSplit(n, in)
		if err != nil {
			return err
		}
		out.Splits = append(out.Splits, split)
	}
	return nil
}

// warnOfTwins reports two text ids that differ only in how Unicode composes their accents, as in a
// file that has been through macOS and one that has not. Nobody could see why they are two nodes.
func (im *importer) warnOfTwins(ids *build.IDs) {
	for row := range uint32(ids.Len()) {
		if id := ids.TextOf(row); !norm.NFC.IsNormal(id) {
			composed := string(norm.NFC.Bytes(id))
			if _, found := ids.FindText(composed); found {
				im.warn("the ids %+.60q and %+.60q look the same but are different nodes; normalise the files' Unicode to NFC to join them", id, composed)
				return
			}
		}
	}
}

// keyed returns the table that has the id of each of the input's rows, or nil.
func (in *input) keyed() *input {
	if len(in.Keys) > 0 {
		return in
	}
	return in.ids
}

// chooseNodes takes the nodes from a list; else from a number of rows; else from the ids in use.
func (im *importer) chooseNodes(n *nodeSet) error {
	if n.list != nil {
		err := im.listedNodes(n)
		if err == nil && n.Count != nil && *n.Count != n.count {
			return fmt.Errorf("%s lists %d nodes, but their number is given as %d", n.list.Name, n.count, *n.Count)
		}
		return err
	}
	var used []*tabular.Column
	byRows := func(count int64, origin string) {
		if n.origin == "" {
			n.count, n.origin = count, origin
		}
	}
	if n.Count != nil {
		byRows(*n.Count, "the given number of nodes")
	}
	for _, in := range n.columns {
		if keyed := in.keyed(); keyed != nil {
			used = append(used, keyed.Keys[0])
		} else {
			if in.MayHaveHeader && n.origin == "" { // no other count will show a row too many
				im.warn("the first row of %s is read as node 0; if it is a header, give --header %q", in.Name, in.source.File[0]+"=yes")
			}
			byRows(in.Rows, "the rows of "+in.Name)
		}
	}
	for _, r := range im.edges {
		for end, t := range r.ends {
			if t != n {
				continue
			}
			if sizes := r.list.Sizes; sizes != nil && r.ends[0] == r.ends[1] && sizes[0] != sizes[1] {
				return fmt.Errorf("%s is a matrix of %d × %d, so it joins two node types; name them, as in --edges user:buys:item=FILE", r.list.Name, sizes[0], sizes[1])
			} else if sizes != nil && n.origin != "" && n.count < sizes[end] {
				return fmt.Errorf("%s is a matrix of %d × %d, but there are %d nodes (%s)", r.list.Name, sizes[0], sizes[1], n.count, n.origin)
			} else if sizes != nil {
				byRows(sizes[end], "the shape of "+r.list.Name)
			}
			for _, in := range append([]*input{r.list}, r.heldOut...) {
				used = append(used, in.Keys[end])
			}
		}
	}
	switch {
	case n.origin != "" && n.text && n.count > 0:
		return fmt.Errorf("the %s have text ids, so %s cannot say which node is which; list the ids in that order with --nodes", summary.Title("nodes", n.Type), n.origin)
	case n.origin != "":
		return nil
	case len(used) == 0 && !im.report.Partial:
		return fmt.Errorf("no edge, list or column says what the %s are; is the type misspelt?", summary.Title("nodes", n.Type))
	}
	n.origin = "the ids that the edges name"
	return im.usedNodes(n, used)
}

func (im *importer) listedNodes(n *nodeSet) error {
	key := n.list.Keys[0]
	n.ids, n.count, n.origin = build.NewIDs(n.text), key.Rows, "listed in "+n.list.Name
	if n.text {
		n.ids = key.Text
	}
	return im.eachInt(key, func(first int64, ids []int64) error {
		for i, id := range ids {
			row, earlier := first+int64(i), id // text is numbered as first seen
			if !n.text {
				found, _ := n.ids.AddInt(id)
				earlier = int64(found)
			}
			if earlier != row {
				return fmt.Errorf("%s: the node id %s is repeated from %s", n.list.Where(row), quoteID(key, id), n.list.Where(earlier))
			}
		}
		return nil
	})
}

func (im *importer) usedNodes(n *nodeSet, keys []*tabular.Column) error {
	var total int64
	for _, key := range keys {
		total += key.Rows
	}
	task := im.Progress.Start("finding the nodes", total)
	defer task.End()
	// Small ids, the usual case, are far quicker to collect as bits.
	limit := uint64(min(4*total+64, 1<<28))
	small := build.NewBits(int64(limit))
	n.ids = build.NewIDs(n.text)
	rows := make([]uint32, min(total, blockRows))
	for _, key := range keys {
		if n.text {
			for row := range key.Text.Len() {
				n.ids.AddText(key.Text.TextOf(uint32(row)))
			}
			continue
		}
		err := im.eachInt(key, func(_ int64, ids []int64) error {
			task.Add(int64(len(ids)))
			large := ids[:0]
			for _, id := range ids {
				if uint64(id) < limit {
					small.Set(id)
				} else {
					large = append(large, id)
				}
			}
			n.ids.FindInts(rows, large)
			for i, id := range large {
				if rows[i] == blocks.NoRow {
					n.ids.AddInt(id)
				}
			}
			return build.CheckCount(n.ids.Len())
		})
		if err != nil {
			return err
		}
	}
	n.count = n.ids.Len() + small.Count()
	if n.text {
		n.ids.Sort()
		return nil
	}
	values := slices.Grow(n.ids.Values, int(small.Count()))
	for i, word := range small {
		for ; word != 0; word &= word - 1 {
			values = append(values, int64(64*i+bits.TrailingZeros64(word)))
		}
	}
	slices.Sort(values)
	if n.ids = nil; n.count > 0 && (values[0] != 0 || values[n.count-1] != n.count-1) {
		n.ids = build.DistinctInts(values)
	}
	return nil
}

func quoteID(key *tabular.Column, value int64) string {
	if key.Text != nil {
		return fmt.Sprintf("%.60q", key.Text.TextOf(uint32(value)))
	}
	return strconv.FormatInt(value, 10)
}
