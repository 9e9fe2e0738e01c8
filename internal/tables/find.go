package tables

import (
	"context"
	"slices"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/tables/store"
	"example.com/hopfeed/table"
)

// Table is a table or a mutable column, as last described by an owner. It never changes.
type Table struct {
	table.Info
	Nodes  *graph.NodeType // whose ids the table uses; nil if none's
	Column *graph.Column   // describes its rows to a gather
	tag    uint64
	origin store.Origin
}

// FullName returns the name under which a store knows a table or a column.
func (c *Client) FullName(name string) string {
	if columns, _ := c.graph.NodeColumns(name); len(columns) == 1 {
		return columns[0].String()
	}
	return name
}

// Known returns a table if the client has seen it, and otherwise nil.
func (c *Client) Known(name string) *Table {
	known, found := c.known.Load(name)
	if !found {
		known, _ = c.known.Load(c.FullName(name))
	}
	t, _ := known.(*Table)
	return t.in(c.graph)
}

// in returns the table with the nodes of a version of its graph.
func (t *Table) in(g *graph.Graph) *Table {
	if t == nil || t.Nodes == nil || t.Nodes == g.NodeTypes[t.Nodes.Index] {
		return t
	}
	moved := *t
	moved.Nodes, moved.Column = g.NodeTypes[t.Nodes.Index], new(*t.Column)
	moved.Column.Nodes = moved.Nodes
	return &moved
}

// find returns a table, asking the nearest owner if it is not known.
func (c *Client) find(ctx context.Context, name string) (*Table, error) {
	t := c.Known(name)
	if t != nil {
		return t, nil
	}
	nearest := max(firstPart, slices.IndexFunc(c.stores, func(own *store.Store) bool { return own != nil }))
	err := c.task.Away(func() (err error) {
		t, err = c.fetch(ctx, name, nearest)
		return err
	})
	return t, err
}

func (c *Client) fetch(ctx context.Context, name string, part int) (*Table, error) {
	columns, _ := c.graph.NodeColumns(name)
	switch {
	case name == "":
		return nil, fault.Invalidf("the table's name is missing")
	case len(columns) > 1:
		return nil, fault.Invalidf("several types have a column %q; name one, such as %q", name, columns[0])
	}
	name = c.FullName(name)
	var reply store.Reply
	err := c.callPart(ctx, part, &store.Call{Verb: store.VerbList, Table: name}, &reply)
	switch {
	case fault.CodeOf(err) == fault.NotFound && len(columns) == 1:
		return nil, fault.Invalidf("column %q is read-only; to change it, serve it with --mutable %s, or open it with Options.Tables.Mutable", name, name)
	case err != nil:
		return nil, err
	}
	return c.remember(name, &reply)
}

func (c *Client) remember(name string, reply *store.Reply) (t *Table, err error) {
	if len(reply.Tables) != 1 || len(reply.Tags) != 1 || reply.Tables[0].RowBytes() <= 0 {
		return nil, fault.New(fault.Corrupt, "the owner's description of table %q is malformed", name)
	}
	if t, err = c.tableOf(reply.Tables[0]); err != nil {
		return nil, err
	}
	t.tag, t.origin = reply.Tags[0], reply.Origin
	if t.Kind == table.Column {
		c.mutable.Store(name, true)
	}
	c.known.Store(name, t.in(c.opened))
	return t, nil
}

func (c *Client) tableOf(info table.Info) (t *Table, err error) {
	t = &Table{Info: info}
	t.Spec, t.Workers = store.CloneSpec(t.Spec), nil
	switch only := c.graph.NodeTypes[0]; {
	case t.NodeType != "":
		t.Nodes, err = c.graph.NodeType(t.NodeType)
	case only.Name == "" && t.Sync == nil && (t.Rows == 0 || !only.HasTextIDs()):
		t.Nodes = only
	}
	t.Column = &graph.Column{Name: t.Name, Nodes: t.Nodes, DType: t.DType, Shape: t.Shape}
	return t, err
}

// With calls use with a table. If use is refused and the table turns out to have been replaced
// since this client last saw it, so that nothing was done, it calls use once more.
func (c *Client) With(ctx context.Context, name string, use func(*Table) error) error {
	cached := c.Known(name) != nil
	t, err := c.find(ctx, name)
	if err != nil {
		return err
	}
	err = use(t)
	if code := fault.CodeOf(err); !cached || code != fault.NotFound && code != fault.Invalid {
		return err
	}
	c.known.Delete(t.Name)
	switch now, missing := c.find(ctx, name); {
	case fault.CodeOf(missing) == fault.NotFound:
		return missing
	case missing == nil && now.tag != t.tag:
		return use(now)
	}
	return err
}

// on is With as a call of its own, which closing the source waits for.
func (c *Client) on(ctx context.Context, name string, use func(context.Context, *Table) error) error {
	return c.guard(ctx, func(ctx context.Context) error {
		return c.With(ctx, name, func(t *Table) error { return use(ctx, t) })
	})
}
