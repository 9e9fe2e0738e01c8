package ingest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/dataset/summary"
	"example.com/hopfeed/internal/ingest/schema"
	"example.com/hopfeed/internal/ingest/tabular"
)

// UpdateOptions name the files of a change to a live graph.
type UpdateOptions struct {
	build.Options
	Graph *graph.Graph
	// Imported is the schema that the graph was imported by, which may be empty.
	Imported *schema.Schema
	// Add lists new nodes and edges, and Remove lists nodes and pairs. The Nodes of RemoveEdges stand
	// for edge types, and list edge ids.
	Add, Remove, RemoveEdges *schema.Schema
	Stdin                    io.Reader
}

// Changes is the rows of those files, with removals first and edges last.
type Changes struct {
	Report *Report
	Rows   int64

	stretches []stretch
}

// stretch is the rows of one file, which add writes into an update.
type stretch struct {
	rows int64
	add  func(u *graph.Update, first int64, n int) error
}

// Update returns up to n rows, from row first on.
func (c *Changes) Update(first, n int64) (*graph.Update, error) {
	u := new(graph.Update)
	for _, s := range c.stretches {
		if some := min(n, s.rows-first); some > 0 {
			if err := s.add(u, first, int(some)); err != nil {
				return nil, err
			}
			n -= some
		}
		first = max(0, first-s.rows)
	}
	return u, nil
}

// updater is an importer whose types are those of a graph.
type updater struct {
	*importer
	UpdateOptions
	removals []removal
	changes  Changes
}

// ReadUpdate reads all the files, and then calls use. The changes are valid until that returns.
func ReadUpdate(ctx context.Context, options UpdateOptions, use func(*Changes) error) error {
	im := &importer{Options: Options{Options: options.Options, Stdin: options.Stdin}, ctx: ctx, schema: options.Add}
	u := &updater{importer: im, UpdateOptions: options}
	return im.run("", u.planTypes, u.openRemovals, u.openAdditions, im.load, u.addRemovals, u.addNodes, u.addEdges, func() error {
		u.changes.Report = im.report
		return use(&u.changes)
	})
}

func (u *updater) planTypes() error {
	var m format.Manifest
	if err := json.Unmarshal(u.Graph.Manifest(), &m); err != nil {
		return err
	}
	u.like = earlierOf(&m)
	for _, t := range u.Graph.NodeTypes {
		u.nodes = append(u.nodes, &nodeSet{Nodes: &schema.Nodes{Type: t.Name}, index: t.Index, text: t.HasTextIDs()})
	}
	for _, listed := range u.Add.Nodes {
		t, err := u.Graph.NodeType(listed.Type)
		if err != nil {
			return err
		}
		n := u.nodes[t.Index]
		n.Columns = append(n.Columns, listed.Columns...)
		if len(listed.File) > 0 && len(n.File) > 0 {
			return fmt.Errorf("--nodes names the %s both with their type and without", summary.Title("nodes", t.Name))
		} else if len(listed.File) > 0 {
			n.Source = listed.Source
		}
	}
	for _, listed := range u.Add.Edges {
		t, err := u.Graph.EdgeType(listed.Type)
		if err != nil {
			return err
		}
		if listed.Type, listed.Directed = t.Name, true; len(listed.File) == 0 {
			return fmt.Errorf("no --edges gives the %s that --edge-data refers to", summary.Title("edges", t.Name))
		}
		u.edges = append(u.edges, &relation{Edges: listed, ends: []*nodeSet{u.nodes[t.Src.Index], u.nodes[t.Dst.Index]}})
	}
	return nil
}

// removal is a list of what to remove, and the place that an update has for its keys.
type removal struct {
	*input
	put func(*graph.Update, []blocks.IDs)
}

func (u *updater) openRemovals() error {
	o := &opener{importer: u.importer}
	open := func(source *schema.Source, role tabular.Role, what string, put func(*graph.Update, []blocks.IDs), types ...*nodeSet) {
		u.removals = append(u.removals, removal{o.open(&input{source: source, role: role, purpose: what + " to remove", types: types}), put})
	}
	for _, listed := range u.RemoveEdges.Nodes {
		t, err := u.Graph.EdgeType(listed.Type)
		if err != nil {
			return err
		}
		open(&listed.Source, tabular.NodeList, summary.Title("edges", t.Name), func(into *graph.Update, ids []blocks.IDs) {
			e := edgesIn(into, t.Name)
			e.Remove = append(e.Remove, ids[0].Ints...)
		}, &nodeSet{Nodes: &schema.Nodes{Type: "edge"}})
		if o.err == nil && u.removals[len(u.removals)-1].Keys[0].IsText() {
			return fmt.Errorf("%s holds text, but an edge's id is a number; --remove-pairs takes the ids of nodes", listed.File[0])
		}
	}
	for _, listed := range u.Remove.Edges {
		t, err := u.Graph.EdgeType(listed.Type)
		if err != nil {
			return err
		}
		open(&listed.Source, tabular.EdgeList, summary.Title("pairs", t.Name), func(into *graph.Update, ends []blocks.IDs) {
			e := edgesIn(into, t.Name)
			e.RemoveSrc, e.RemoveDst = joinIDs(e.RemoveSrc, ends[0]), joinIDs(e.RemoveDst, ends[1])
		}, u.nodes[t.Src.Index], u.nodes[t.Dst.Index])
	}
	for _, listed := range u.Remove.Nodes {
		t, err := u.Graph.NodeType(listed.Type)
		if err != nil {
			return err
		}
		open(&listed.Source, tabular.NodeList, summary.Title("nodes", t.Name), func(into *graph.Update, ids []blocks.IDs) {
			n := nodesIn(into, t.Name)
			n.Remove = joinIDs(n.Remove, ids[0])
		}, u.nodes[t.Index])
	}
	return o.err
}

func (u *updater) openAdditions() error {
	for _, n := range u.nodes {
		if spec := u.Imported.Table(n.Type); spec != nil && len(n.File) > 0 {
			if err := u.openTable(n, spec); err != nil {
				return err
			}
		} else if len(n.File) == 0 && len(n.Columns) > 0 {
			return fmt.Errorf("no --nodes lists the new %s that --node-data has rows for; those of existing nodes change through --mutable", summary.Title("nodes", n.Type))
		}
	}
	if err := u.open(); err != nil {
		return err
	}
	for _, in := range u.inputs {
		for i, n := range in.types {
			if t := u.Graph.NodeTypes[n.index]; in.Keys[i].IsText() && !t.HasTextIDs() {
				return fmt.Errorf("%s: column %q holds text, but the %s have integer ids", in.Name, in.Keys[i].Name, summary.Title("nodes", t.Name))
			}
		}
	}
	return nil
}

func (u *updater) addRemovals() error {
	for _, r := range u.removals {
		u.add(r.Rows, r.Keys, nil, func(into *graph.Update, keys []blocks.IDs, _ graph.NewRows) { r.put(into, keys) })
	}
	return nil
}

func (u *updater) addNodes() error {
	for _, n := range u.nodes {
		if n.list == nil {
			continue
		}
		t := u.Graph.NodeTypes[n.index]
		if err := u.listedNodes(n); err != nil {
			return err
		}
		columns, err := u.columnsOf(n.list, t.Column)
		for i := 0; i < len(n.columns) && err == nil; i++ {
			var column build.Column
			if column, err = u.nodeColumn(n, n.columns[i]); err == nil {
				columns, err = append(columns, column), checkColumn(n.columns[i].Table, &column, t.Column(column.Name))
			}
		}
		if err != nil {
			return err
		}
		u.add(n.count, n.list.Keys, columns, func(into *graph.Update, ids []blocks.IDs, rows graph.NewRows) {
			added := nodesIn(into, t.Name)
			added.IDs, added.NewRows = ids[0], rows
		})
	}
	return u.eachTable(u.addTable)
}

func (u *updater) addEdges() error {
	for _, r := range u.edges {
		t, _ := u.Graph.EdgeType(r.Type)
		columns, err := u.columnsOf(r.list, t.Column)
		for i := 0; i < len(r.columns) && err == nil; i++ {
			in := r.columns[i]
			var column build.Column
			if column, err = u.dataColumn(in); err == nil && column.Rows != r.list.Rows {
				err = fmt.Errorf("%s has %d rows, but %s has %d edges", in.Name, column.Rows, r.list.Name, r.list.Rows)
			}
			columns, err = append(columns, column), cmp.Or(err, checkColumn(in.Table, &column, t.Column(column.Name)))
		}
		if err != nil {
			return err
		}
		u.add(r.list.Rows, r.list.Keys, columns, func(into *graph.Update, ends []blocks.IDs, rows graph.NewRows) {
			added := edgesIn(into, t.Name)
			added.Src, added.Dst, added.NewRows = joinIDs(added.Src, ends[0]), joinIDs(added.Dst, ends[1]), rows
		})
	}
	return nil
}

// columnsOf returns the further columns of a list, without those that the import skipped.
func (u *updater) columnsOf(list *input, stored func(name string) *graph.Column) ([]build.Column, error) {
	list.Columns = slices.DeleteFunc(list.Columns, func(c *tabular.Column) bool {
		return stored(c.Name) == nil && slices.Contains(u.Imported.Skip, c.Name)
	})
	columns, err := u.ownColumns(list)
	for i := range columns {
		err = cmp.Or(err, checkColumn(list.Table, &columns[i], stored(columns[i].Name)))
	}
	return columns, err
}

// checkColumn refuses what a server would misread, or could not say which file it came from.
func checkColumn(file *tabular.Table, read *build.Column, stored *graph.Column) error {
	switch {
	case stored == nil:
		return fmt.Errorf("%s has the column %q, which the graph lacks here; --skip-column leaves it out", file.Name, read.Name)
	case stored.Classes != nil && read.Classes == nil && read.Texts == nil && file.IsText() && slices.ContainsFunc(stored.Classes, func(class string) bool { return isNumber([]byte(class)) }):
		return fmt.Errorf("%s: the numbers in column %q could be the names of classes or their numbers; for names, give --column-type %q", file.Name, read.Name, read.Name+"="+schema.Category)
	}
	return nil
}
