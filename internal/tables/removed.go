package tables

import (
	"context"
	"errors"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/tables/store"
	"example.com/hopfeed/table"
)

// followsNodes reports whether updates may have added or removed nodes that the table has rows for.
// Numbered rows stay, whatever becomes of the nodes with those ids.
func (t *Table) followsNodes(g *graph.Graph) bool {
	return t.Nodes != nil && t.Rows == 0 && g.Version() > 0
}

// withoutRemoved sets apart the places of removed nodes; with nil places, those among all ids. It also
// returns each id's row.
func (t *Table) withoutRemoved(ids blocks.IDs, rows, places []uint32) (_, kept, removed []uint32, err error) {
	if len(rows) != ids.Len() || slices.Contains(rows, blocks.NoRow) {
		if rows, err = t.Nodes.AppendAllRows(nil, ids); err != nil {
			return nil, nil, nil, err
		}
	}
	isRemoved := func(row uint32) bool { return row != blocks.NoRow && t.Nodes.Removed(row) }
	if !slices.ContainsFunc(rows, isRemoved) {
		return rows, places, nil, nil
	}
	if places == nil {
		places = everyPlace(len(rows))
	}
	kept = make([]uint32, 0, len(places))
	for _, i := range places {
		if isRemoved(rows[i]) {
			removed = append(removed, i)
		} else {
			kept = append(kept, i)
		}
	}
	return rows, kept, removed, nil
}

func (t *Table) errRemoved(ids blocks.IDs, place uint32) error {
	return fault.Invalidf("unknown id %s: the node has been removed, and its row of %q with it", ids.Quote(int(place)), t.Name)
}

func (t *Table) isLater(key int64) bool { return t.keyedByRow() && isLaterRow(t.Nodes, key) }

// lostKeys says of each key whether no id leads to it any more: its node has been removed, or its id
// was no node's, and has since become that of a node with another key.
func (t *Table) lostKeys(keys []int64) []bool {
	rows, _ := t.Nodes.AppendAllRows(nil, blocks.IDs{Ints: keys}) // only text can be refused
	lost := make([]bool, len(keys))
	for i, key := range keys {
		if row, isNode := rowOfKey(t.Nodes, key); isNode && t.keyedByRow() {
			lost[i] = t.Nodes.Removed(row)
		} else if rows[i] != blocks.NoRow {
			lost[i] = t.keyedByRow() || t.Nodes.Removed(rows[i])
		}
	}
	return lost
}

// keepVisible takes the rows out of a page that the client's version has no id for.
func (c *Client) keepVisible(t *Table, page *store.Reply) {
	var lost []bool
	if t.followsNodes(c.graph) {
		lost = t.lostKeys(page.IDs)
	}
	size, kept := store.StateBytes(&t.Spec), 0
	for i, key := range page.IDs {
		if lost != nil && lost[i] || t.isLater(key) {
			continue
		}
		if kept < i {
			page.IDs[kept] = key
			copy(page.Data[kept*size:][:size], page.Data[i*size:])
		}
		kept++
	}
	page.IDs, page.Data = page.IDs[:kept], page.Data[:kept*size]
}

// EraseRemoved deletes the rows of the nodes that the client's version has lost, from the memory and
// the files of this process.
func (c *Client) EraseRemoved(ctx context.Context) error {
	return c.guard(ctx, func(context.Context) (err error) {
		for _, own := range c.stores {
			if own != nil {
				err = errors.Join(err, own.Erase(func(info table.Info) func([]int64) []bool {
					if t, err := c.tableOf(info); err == nil && t.followsNodes(c.graph) {
						return t.lostKeys
					}
					return nil
				}))
			}
		}
		return err
	})
}
