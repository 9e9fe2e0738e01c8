package ingest

import (
	"fmt"
	"slices"

	"example.com/hopfeed/internal/ingest/tabular"
)

// followClaims does what an edge list's format defines, unless the schema says otherwise. It writes
// each decision into the schema.
func (im *importer) followClaims(r *relation) {
	list, oneType := r.list, r.ends[0] == r.ends[1]
	if list.Undirected && oneType && !r.Directed && !r.Undirected {
		r.Undirected = true
		im.note("%s is undirected, so each edge goes both ways, unless --no-undirected is given", list.Name)
	}
	if n := r.ends[0]; list.ListsNodes && len(n.File) == 0 && n.table == nil && n.Count == nil {
		if oneType && len(r.File) == 1 && r.File[0] != "-" {
			n.File, n.Encoding = r.File, r.Encoding
		} else {
			im.warn("%s has nodes too, whose attributes are left out; give it to --nodes as well", list.Name)
		}
	}
}

// settleFirstID makes the ids of a list that counts from 1 count from 0, where they stand for rows.
// It runs once all files are open.
func (im *importer) settleFirstID(r *relation) error {
	named, byRows := false, false
	for _, n := range r.ends {
		named = named || n.list != nil || n.table != nil || n.text
		for _, in := range n.columns {
			named, byRows = named || in.keyed() != nil, byRows || in.keyed() == nil
		}
	}
	if counting := r.list.Counting; r.FirstID == nil && counting != tabular.AnyIDs {
		if r.FirstID = new(int64); !named && counting == tabular.IndexFromOne || byRows && r.ends[0].list == nil && r.ends[1].list == nil {
			*r.FirstID = 1
		}
	}
	switch {
	case r.FirstID == nil:
	case *r.FirstID == 0 && r.list.Counting == tabular.IndexFromOne:
		r.list.Sizes = nil // its ids are names
	case *r.FirstID == 0:
	case *r.FirstID != 1 || r.ends[0].text || r.ends[1].text:
		return fmt.Errorf("%s: --first-id takes 0 or 1, and is for integer ids", r.list.Name)
	default:
		im.note("%s counts from 1, so each id is lowered by one: its 1 is node 0; --first-id 0 keeps them", r.list.Name)
		for _, in := range append([]*input{r.list}, slices.Concat(r.heldOut, r.splits)...) {
			if len(in.Keys) == 2 {
				in.Keys[0].Shift, in.Keys[1].Shift = -1, -1
			}
		}
	}
	return nil
}
