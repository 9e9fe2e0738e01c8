package store

import (
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/tables/rowshape"
	"example.com/hopfeed/table"
)

// CheckPush returns an error unless the table can take all of p. It does not look at the ids.
func CheckPush(s *table.Spec, p *table.Push) error {
	const longestClient = 128
	switch {
	case !slices.Contains([]table.Op{table.Assign, table.Add, table.Gradient, table.Delete, table.Leave}, p.Op):
		return fault.Invalidf("unknown op %.40q; use assign, add, gradient, delete or leave", p.Op)
	case len(p.Client) > longestClient:
		return fault.Invalidf("client has %d bytes; the most is %d", len(p.Client), longestClient)
	case p.Client == "" && p.Seq != 0:
		return fault.Invalidf("seq needs client")
	case p.Op == table.Gradient && s.Optimizer == nil:
		return fault.Invalidf("table %q has no optimizer, so it takes no gradient", p.Table)
	case p.Op == table.Add && s.DType == blocks.Bool:
		return fault.Invalidf("table %q holds bool, which cannot be added to", p.Table)
	case s.Sync == nil && (p.Op == table.Leave || p.Worker != 0 || p.Step != 0):
		return fault.Invalidf("table %q is not synchronous, so it knows no worker, step or leave", p.Table)
	case s.Sync != nil && (p.Op == table.Add || p.Op == table.Delete):
		return fault.Invalidf("synchronous table %q takes gradient, assign and leave, not %s", p.Table, p.Op)
	case s.Sync != nil && (p.Worker < 0 || p.Worker >= s.Sync.Workers):
		return fault.Invalidf("unknown worker %d: table %q has workers 0 to %d", p.Worker, p.Table, s.Sync.Workers-1)
	case p.Step < 0:
		return fault.Invalidf("step is %d; steps count from 0", p.Step)
	case (p.Op == table.Delete || p.Op == table.Leave) && len(p.Rows.Data) > 0, p.Op == table.Leave && p.IDs.Len() > 0:
		return fault.Invalidf("op delete takes ids and no data, and op leave neither")
	case p.Op == table.Delete || p.Op == table.Leave || p.IDs.Len() == 0 && len(p.Rows.Data) == 0:
		return nil
	}
	if err := rowshape.CheckRows(p.Rows, p.IDs.Len(), s.DType, s.Shape); err != nil {
		return fault.Invalidf("push to %q: %w", p.Table, err)
	}
	if p.Op != table.Gradient {
		return nil
	}
	first := firstNotFinite[float32]
	if s.DType == blocks.Float64 {
		first = firstNotFinite[float64]
	}
	if i := first(p.Rows.Data); i >= 0 {
		id := p.IDs.Quote(i * s.DType.Size() / s.RowBytes())
		return fault.Invalidf("push to %q: the gradient of id %s holds %v", p.Table, id, p.Rows.Float(i))
	}
	return nil
}
