package tables

import (
	"cmp"
	"context"
	"math"
	"slices"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/tables/store"
	"example.com/hopfeed/table"
)

// merged adds up the parts' descriptions of each table that the first part has.
func merged(replies []store.Reply) []table.Info {
	infos := append([]table.Info{}, replies[firstPart].Tables...)
	for _, reply := range replies[1:] {
		for _, part := range reply.Tables {
			if i, found := slices.BinarySearchFunc(infos, part.Name, func(t table.Info, name string) int { return cmp.Compare(t.Name, name) }); found {
				info := &infos[i]
				info.Stored, info.Bytes, info.Step = info.Stored+part.Stored, info.Bytes+part.Bytes, max(info.Step, part.Step)
				info.Durable = info.Durable && (part.Durable || info.Sync != nil)
			}
		}
	}
	return infos
}

func (c *Client) describe(ctx context.Context, call store.Call) (table.Info, error) {
	replies, err := c.callAll(ctx, call)
	if err != nil {
		return table.Info{}, err
	}
	if _, err := c.remember(call.Table, &replies[firstPart]); err != nil {
		return table.Info{}, err
	}
	return merged(replies)[0], nil
}

// checkSpec returns an error if the data set rules a table out. The stores check the rest.
func (c *Client) checkSpec(name string, spec *table.Spec) error {
	if _, err := c.graph.NodeColumns(name); err == nil {
		return fault.New(fault.Conflict, "%q is a column of the data set; to push to it, serve it with --mutable", name)
	}
	if spec.NodeType == "" {
		return nil
	}
	nodes, err := c.graph.NodeType(spec.NodeType)
	if err == nil && spec.Rows != 0 && nodes.HasTextIDs() {
		return fault.Invalidf("node type %q has text ids, so its table takes no rows", nodes)
	}
	return err
}

// CreateTable creates a table on every part.
func (c *Client) CreateTable(ctx context.Context, name string, spec table.Spec) (info table.Info, err error) {
	err = c.guard(ctx, func(ctx context.Context) (err error) {
		if err := c.checkSpec(name, &spec); err != nil {
			return err
		}
		info, err = c.describe(ctx, store.Call{Verb: store.VerbCreate, Table: name, Spec: &spec, Origin: store.Origin{InitByID: true}})
		return err
	})
	return info, err
}

// Table describes a table or a mutable column.
func (c *Client) Table(ctx context.Context, name string) (info table.Info, err error) {
	err = c.on(ctx, name, func(ctx context.Context, t *Table) (err error) {
		info, err = c.describe(ctx, store.Call{Verb: store.VerbList, Table: t.Name})
		return err
	})
	return info, err
}

// Tables describes them all, by name.
func (c *Client) Tables(ctx context.Context) ([]table.Info, error) {
	replies, err := c.callAll(ctx, store.Call{Verb: store.VerbList})
	if err != nil {
		return nil, err
	}
	return merged(replies), nil
}

// DropTable removes a table with its rows, after this client's earlier pushes to it.
func (c *Client) DropTable(ctx context.Context, name string) error {
	return c.guard(ctx, func(ctx context.Context) error {
		if err := c.pushes.last(c.FullName(name)).wait(ctx); err != nil {
			return err
		}
		t, err := c.fetch(ctx, name, firstPart)
		if err != nil {
			return err
		}
		defer c.known.Delete(t.Name)
		drop := func(part int) error {
			err := c.callPart(ctx, part, &store.Call{Verb: store.VerbDrop, Table: t.Name}, new(store.Reply))
			if fault.CodeOf(err) == fault.NotFound { // an earlier try got there
				return nil
			}
			return err
		}
		if err := eachPart(AllParts(c.graph)[1:], drop); err != nil {
			return err
		}
		return drop(firstPart)
	})
}

// SetLearningRate changes a table's learning rate, after this client's earlier pushes to it.
func (c *Client) SetLearningRate(ctx context.Context, name string, lr float64) error {
	if !(lr >= 0 && lr <= math.MaxFloat32) {
		return fault.Invalidf("lr is %v; it must be 0 or more, and finite", lr)
	}
	return c.on(ctx, name, func(ctx context.Context, t *Table) error {
		if err := c.pushes.last(t.Name).wait(ctx); err != nil {
			return err
		}
		_, err := c.callAll(ctx, store.Call{Verb: store.VerbRate, Table: t.Name, LR: lr})
		return err
	})
}
