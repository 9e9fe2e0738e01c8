package source

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/sample/rows"
	"example.com/hopfeed/table"
)

const maxOverlay = 64

// hosts keeps open the host tables that requests have named.
type hosts struct {
	mu   sync.Mutex
	open map[string]*host
}

type host struct {
	*table.Host
	fields map[string]string // by the full name of the column or table that each lies over
}

// viewHost returns a view of the host table that has a name now. The caller releases it.
func (s *Source) viewHost(name string) (*host, *table.View, error) {
	s.hosts.mu.Lock()
	defer s.hosts.mu.Unlock()
	if h := s.hosts.open[name]; h != nil {
		if view, err := h.View(); fault.CodeOf(err) != fault.NotFound {
			return h, view, err
		}
	}
	for name, h := range s.hosts.open {
		if _, err := h.Info(); fault.CodeOf(err) == fault.NotFound || len(s.hosts.open) >= 2*maxOverlay { // removed, or one too many
			_ = h.Close()
			delete(s.hosts.open, name)
		}
	}
	opened, err := table.OpenHost(name)
	if err != nil {
		return nil, nil, err
	}
	h := &host{opened, map[string]string{}}
	for _, field := range h.Fields() {
		h.fields[s.tables.FullName(field.Name)] = field.Name
	}
	if s.hosts.open == nil {
		s.hosts.open = map[string]*host{}
	}
	s.hosts.open[name] = h
	view, err := h.View()
	return h, view, err
}

func (h *hosts) close() (err error) {
	for _, host := range h.open {
		err = errors.Join(err, host.Close())
	}
	return err
}

// eachHost calls visit with each host table of an overlay, in order.
func (s *Source) eachHost(overlay []string, visit func(*host, *table.View) error) error {
	if len(overlay) > maxOverlay {
		return fault.Bound{Name: "overlays", Value: maxOverlay}.Passed(
			"an overlay can name up to %d host tables", maxOverlay)
	}
	for _, name := range overlay {
		h, view, err := s.viewHost(name)
		if err != nil {
			return err
		}
		err = visit(h, view)
		if view.Release(); err != nil {
			return fault.Invalidf("overlay %q: %w", name, err)
		}
	}
	return nil
}

// checkOverlay refuses a host table that lies over none of the columns or tables asked for, if any are.
func (s *Source) checkOverlay(overlay []string, asked ...string) error {
	return s.eachHost(overlay, func(h *host, _ *table.View) error {
		for _, name := range asked {
			columns, _ := s.graph.NodeColumns(name)
			if len(columns) == 0 && h.fields[tableName(name)] != "" || slices.ContainsFunc(columns, func(c *graph.Column) bool { return h.fields[c.String()] != "" }) {
				return nil
			}
		}
		if len(asked) == 0 {
			return nil
		}
		return fault.Invalidf("it has no field named after any of %q; where several types have a column, name the field type:column", asked)
	})
}

// readOverlay reads the host tables that an ask names.
func (s *Source) readOverlay(_ context.Context, ask *rows.Ask, into *rows.Destination) error {
	return s.eachHost(ask.Overlay, func(h *host, view *table.View) error {
		field, column := h.fields[ask.Name()], ask.Column
		switch {
		case field == "":
			return nil
		case len(ask.IDs.Text) > 0 || column.Nodes != nil && column.Nodes.HasTextIDs():
			return fault.Invalidf("a host table has integer ids, and those of %q are text", ask.Name())
		case into.Turn != nil:
			into.Pending = withoutHeld(view, ask.IDs, into.Pending)
			return nil
		}
		return into.PutPlain(func(matrix []byte) ([]uint32, error) {
			all := blocks.Tensor{DType: column.DType, Shape: append([]int{ask.Count()}, column.Shape...), Data: matrix}
			return view.Gather(field, ask.IDs.Ints, into.Pending, all)
		})
	})
}

// withoutHeld removes the positions of the ids that a host table holds.
func withoutHeld[T int32 | uint32](view *table.View, ids blocks.IDs, positions []T) []T {
	return slices.DeleteFunc(positions, func(position T) bool {
		_, found := view.Find(ids.Ints[position])
		return found
	})
}

// checkOverlaySeeds refuses a seed that is neither in the graph nor in a host table of the overlay
// that has a field for its type.
func (s *Source) checkOverlaySeeds(request *Request, batch *blocks.Batch) error {
	for i, t := range s.graph.NodeTypes {
		set := &batch.NodeSets[i]
		if len(set.Unknown) == 0 {
			continue
		}
		unknown := slices.Clone(set.Unknown)
		err := s.eachHost(request.Overlay, func(h *host, view *table.View) error {
			if !t.HasTextIDs() && s.covers(h, t) {
				unknown = withoutHeld(view, set.IDs, unknown)
			}
			return nil
		})
		if err == nil && len(unknown) > 0 {
			err = fault.Invalidf("unknown seed %s: neither the data set nor the overlay has such a %s", set.IDs.Quote(int(unknown[0])), cmp.Or(t.Name, "node"))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Source) covers(h *host, t *graph.NodeType) bool {
	for name := range h.fields {
		if over := s.tables.Known(name); over != nil && over.Nodes == t || slices.ContainsFunc(t.Columns, func(c *graph.Column) bool { return c.String() == name }) {
			return true
		}
	}
	return !s.graph.Typed()
}
