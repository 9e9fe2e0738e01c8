package tables

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/s3"
	"example.com/hopfeed/internal/tables/store"
	"example.com/hopfeed/table"
)

// undoTimeout bounds the cleaning up after a restore that has failed.
const undoTimeout = 10 * time.Second

// restore is a checkpoint on its way into a table.
type restore struct {
	*Client
	table.Restored
	into *Table
	// rowKeys is set if the checkpoint's keys count rows, and ownRows if those are this data set's.
	rowKeys, ownRows bool
}

// Restore makes a table from a checkpoint. Every part first takes its rows aside. The first part
// then commits last, and only with that does the table exist.
func (c *Client) Restore(ctx context.Context, name, path string) (restored table.Restored, err error) {
	err = s3.ReadThroughFile(ctx, path, func(path string) error {
		restored, err = c.restoreFile(ctx, name, path)
		return err
	})
	return restored, err
}

func (c *Client) restoreFile(ctx context.Context, name, path string) (table.Restored, error) {
	first, err := readCheckpoint(path, func(*checkpointHeader, []int64, []byte) error { return context.Cause(ctx) })
	if err != nil {
		return table.Restored{}, err
	}
	r := restore{Client: c, rowKeys: first.DataSet != "", ownRows: first.DataSet == c.graph.Lineage()}
	if r.into, err = c.destination(ctx, name, *first.Table); err != nil {
		return table.Restored{}, fmt.Errorf("%s: %w", path, err)
	}
	if classes := c.classesOf(r.into); first.Classes > 0 && hashOf(classes[:min(len(classes), first.Classes)]) != first.ClassesHash {
		return table.Restored{}, fault.New(fault.Mismatch, "%s: this data set numbers the classes of %q differently; import it with --like and the old data set", path, name)
	}
	// Initial values that depend on rows can be kept only with those rows.
	r.into.origin = store.Origin{Restore: rand.Uint64() | 1, InitByID: first.InitByID || !r.ownRows}
	defer c.known.Delete(r.into.Name)
	if err := r.run(ctx, path, first.Table); err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
		defer cancel()
		if r.send(ctx, firstPart, store.Call{Verb: store.VerbDrop}) == nil { // what stays behind is in nobody's way
			_ = r.sendToOthers(ctx, store.Call{Verb: store.VerbDrop})
		}
		return table.Restored{}, err
	}
	return r.Restored, nil
}

// destination describes the new table, or the mutable column, that takes a checkpoint's rows.
func (c *Client) destination(ctx context.Context, name string, saved table.Info) (*Table, error) {
	found, err := c.fetch(ctx, name, firstPart)
	switch {
	case saved.Kind == table.Column && fault.CodeOf(err) == fault.NotFound:
		return nil, fault.Invalidf("it is a checkpoint of column %q, and this data set has no column %q", saved.Name, name)
	case saved.Kind == table.Column && err == nil:
		if found.Kind != table.Column || found.Name != saved.Name {
			return nil, fault.Invalidf("it is a checkpoint of column %q, not of %q", saved.Name, name)
		}
		if found.DType != saved.DType || !slices.Equal(found.Shape, saved.Shape) {
			return nil, fault.New(fault.Mismatch, "its rows are %s %v, but in this data set those of %q are %s %v", saved.DType, saved.Shape, name, found.DType, found.Shape)
		}
		return c.tableOf(found.Info)
	case err == nil:
		return nil, fault.New(fault.Conflict, "table %q exists; drop it first, or restore under another name", name)
	case saved.Kind == table.Column || fault.CodeOf(err) != fault.NotFound:
		return nil, err
	}
	saved.Name = name
	if err := c.checkSpec(name, &saved.Spec); err != nil {
		return nil, err
	}
	return c.tableOf(saved)
}

func (r *restore) send(ctx context.Context, part int, call store.Call) error {
	call.Table, call.Origin, call.Follows = r.into.Name, r.into.origin, part != firstPart
	return r.callPart(ctx, part, &call, new(store.Reply))
}

func (r *restore) sendToOthers(ctx context.Context, call store.Call) error {
	return eachPart(AllParts(r.graph)[1:], func(part int) error { return r.send(ctx, part, call) })
}

func (r *restore) sendToAll(ctx context.Context, call store.Call) error {
	if err := r.sendToOthers(ctx, call); err != nil {
		return err
	}
	return r.send(ctx, firstPart, call)
}

func (r *restore) run(ctx context.Context, path string, saved *table.Info) error {
	stage := store.Call{Verb: store.VerbStage, Spec: new(store.CloneSpec(r.into.Spec))}
	if optimizer := stage.Spec.Optimizer; optimizer != nil {
		stage.LR, optimizer.LR = optimizer.LR, saved.InitialLR
	}
	if err := cmp.Or(r.pushes.last(r.into.Name).wait(ctx), r.sendToAll(ctx, stage)); err != nil {
		return err
	}
	if _, err := readCheckpoint(path, func(page *checkpointHeader, keys []int64, data []byte) error {
		return cmp.Or(r.load(ctx, page, keys, data), context.Cause(ctx))
	}); err != nil {
		return err
	}
	return r.sendToAll(ctx, store.Call{Verb: store.VerbCommit})
}

func (r *restore) load(ctx context.Context, page *checkpointHeader, keys []int64, data []byte) error {
	ids, places, err := r.match(page, keys)
	if err != nil {
		return err
	}
	byPart, _, err := r.into.route(r.graph, ids, nil, places)
	if err != nil {
		return err
	}
	call := store.Call{Verb: store.VerbLoad, Table: r.into.Name, Origin: r.into.origin, Step: page.Step, Data: data}
	_, err = r.scatter(ctx, r.owners(r.into), byPart, call, store.StateBytes(&r.into.Spec))
	return err
}

// match returns a page's ids as the table takes them, and the places of those that it has room for.
func (r *restore) match(page *checkpointHeader, keys []int64) (ids blocks.IDs, places []uint32, err error) {
	t := r.into
	notInteger := make([]bool, len(keys))
	// Ids come first, since other updates may have given the same rows to other nodes.
	byRows := r.ownRows && len(page.IDs) < len(keys)
	switch {
	case !r.rowKeys:
		ids.Ints = keys
	case byRows:
		if ids = t.idsOf(keys); ids.Len() != len(keys) {
			return ids, nil, fault.Invalidf("it has rows of nodes that the graph lacks")
		}
	case len(page.IDs) < len(keys):
		return ids, nil, fault.New(fault.Mismatch, "it is of another data set, and of a release that left out the ids; "+
			"restore it onto that data set, and take a new checkpoint")
	case t.Nodes == nil:
		return ids, nil, fault.New(fault.Mismatch, "its rows are of the nodes of a data set without types, and this one has types")
	default:
		for i, id := range page.IDs {
			n, ok := integerOf(string(id))
			if notInteger[i] = !ok; t.Nodes.HasTextIDs() {
				ids.Text = append(ids.Text, string(id))
			} else {
				ids.Ints = append(ids.Ints, n)
			}
		}
	}
	var rows []uint32
	if t.Nodes != nil {
		rows, err = t.Nodes.AppendAllRows(nil, ids)
	}
	places = make([]uint32, 0, len(keys))
	for i := range keys {
		isNode := rows != nil && rows[i] != blocks.NoRow && (len(ids.Text) > 0 || !notInteger[i])
		if isNode && t.followsNodes(r.graph) && t.Nodes.Removed(rows[i]) {
			r.Dropped++
			continue
		}
		_, wasExtra := slices.BinarySearch(page.Extra, i)
		fits := isNode || t.Kind != table.Column && !notInteger[i]
		if fits {
			places = append(places, uint32(i))
		}
		if rows != nil && !isNode && !wasExtra && !byRows {
			if r.Dropped++; fits {
				r.Kept++
			}
		}
	}
	r.Rows += int64(len(places))
	return ids, places, err
}
