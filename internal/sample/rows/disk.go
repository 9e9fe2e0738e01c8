package rows

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"example.com/hopfeed/internal/dataset/format"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/sample/disk"
)

// Disk reads the parts at hand of columns that do not fit in memory, and leaves the others pending.
//
// Only the columns that requests have named count, so one that nobody reads costs nothing. Once
// those exceed the budget, all but the smallest columns go through a [disk.Tier].
type Disk struct {
	Usage disk.Meter

	graph   *graph.Graph
	budget  disk.Budget
	inFiles bool            // the graph was not built in memory
	large   []*graph.Column // empty if all columns fit together

	mu    sync.Mutex
	used  map[*format.Column]bool // has every large column
	left  int64                   // for the large columns that are used
	tier  *disk.Tier
	files map[*format.Column][]*disk.File // by part
}

// NewDisk returns the reader for a graph whose columns may have a budget's memory. It adds the
// graph's lists to the budget.
func NewDisk(g *graph.Graph, budget disk.Budget) *Disk {
	var columns []*graph.Column
	for _, t := range g.NodeTypes {
		columns = append(columns, t.Columns...)
	}
	for _, t := range g.EdgeTypes {
		columns = append(columns, t.Columns...)
		for part := range g.Parts() {
			if lists := t.Lists(graph.In, part); lists != nil {
				budget.Lists += int64(4*len(lists.Neighbors) + 8*len(lists.Offsets))
			}
		}
	}
	d := &Disk{graph: g, budget: budget, used: map[*format.Column]bool{}}
	d.inFiles = slices.ContainsFunc(columns, func(column *graph.Column) bool {
		for part := range g.Parts() {
			if column.MappedFile(part).Path != "" {
				return true
			}
		}
		return false
	})
	sizes, total := map[*graph.Column]int64{}, int64(0)
	for _, column := range columns {
		sizes[column] = d.bytesInFiles(column)
		total += sizes[column]
	}
	if d.left = budget.Mapped(); total <= d.left {
		return d
	}
	slices.SortStableFunc(columns, func(a, b *graph.Column) int { return cmp.Compare(sizes[a], sizes[b]) })
	var small int64
	for ; small+sizes[columns[0]] <= d.left/8; columns = columns[1:] {
		small += sizes[columns[0]]
	}
	d.large, d.left, d.budget.Small = columns, d.left-small, small
	for _, column := range columns {
		d.used[column.Stored()] = false
	}
	return d
}

func (d *Disk) bytesInFiles(column *graph.Column) (bytes int64) {
	for part := range d.graph.Parts() {
		if d.graph.HoldsRows(part) && d.inFiles {
			bytes += column.Stored().Parts[part].Size
		}
	}
	return bytes
}

// Overflows reports whether the columns exceed the memory together, so that some may come from disk.
func (d *Disk) Overflows() bool { return len(d.large) > 0 }

// Use notes that some columns are being read, and reports whether any of them comes from disk.
func (d *Disk) Use(columns ...*graph.Column) (onDisk bool) {
	if !d.Overflows() {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, column := range columns {
		used, large := d.used[column.Stored()]
		if onDisk = onDisk || large; large && !used {
			d.used[column.Stored()], d.left = true, d.left-d.bytesInFiles(column)
		}
	}
	return onDisk && d.left < 0
}

// Read implements Reader.
func (d *Disk) Read(ctx context.Context, ask *Ask, into *Destination) error {
	if !d.Use(ask.Column) {
		return nil
	}
	for part, picks := range into.AtHand() {
		file, err := d.file(ask.Column, part)
		if err == nil && file == nil {
			continue
		}
		added := into.setAside(picks, uint64(ask.Column.Stored().Parts[part].Size/int64(ask.Column.StoredRowBytes())))
		switch {
		case err != nil:
		case into.Turn != nil:
			ask.Usage.Add(disk.Usage{Rows: int64(len(picks.Indexes))})
			err = file.Announce(ctx, *into.Turn, picks.Indexes)
		default:
			var usage disk.Usage
			usage, err = file.Read(ctx, ask.Task, picks.Positions, picks.Indexes, into.Put)
			ask.Usage.Add(usage)
			d.Usage.Add(usage)
		}
		if err != nil {
			return err
		}
		picks.Positions, picks.Indexes = append(picks.Positions[:0], added.Positions...), append(picks.Indexes[:0], added.Indexes...)
	}
	return nil
}

// file returns the file of a large column's part, or nil if it has none. The first call opens the tier.
func (d *Disk) file(column *graph.Column, part int) (*disk.File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.tier == nil {
		if err := d.open(); err != nil {
			return nil, err
		}
	}
	return d.files[column.Stored()][part], nil
}

func (d *Disk) open() (err error) {
	var specs []disk.Spec
	var places []**disk.File // of each spec's file
	d.files = map[*format.Column][]*disk.File{}
	for _, column := range d.large {
		d.files[column.Stored()] = make([]*disk.File, d.graph.Parts())
		for part := range d.graph.Parts() {
			if file, data := column.MappedFile(part), column.Part(part); file.Path != "" {
				places, specs = append(places, &d.files[column.Stored()][part]), append(specs, disk.Spec{
					Name: file.Path, From: disk.Open(file.Path, file.Info, data), Bytes: int64(len(data)), RowBytes: column.StoredRowBytes(),
					Heat: outDegrees(d.graph, column.Nodes, part), Unused: !d.used[column.Stored()],
				})
			}
		}
	}
	if d.tier, err = disk.New(d.budget.Memory(), specs); err != nil {
		return err
	}
	for i, file := range d.tier.Files() {
		*places[i] = file
	}
	return nil
}

// outDegrees returns the heat of a part's nodes, or nil if they have none. A node is drawn about as
// often as it stands in other nodes' lists.
func outDegrees(g *graph.Graph, nodes *graph.NodeType, part int) func(index uint64) uint64 {
	var offsets [][]uint64
	for _, t := range g.EdgeTypes {
		if lists := t.Lists(graph.Out, part); t.Src == nodes && lists != nil {
			offsets = append(offsets, lists.Offsets)
		}
	}
	if len(offsets) == 0 {
		return nil
	}
	return func(index uint64) (degree uint64) {
		for _, starts := range offsets {
			degree += starts[index+1] - starts[index]
		}
		return degree
	}
}

// Forget withdraws a stream's announcements below turn.Passed.
func (d *Disk) Forget(turn disk.Turn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.tier != nil {
		d.tier.Forget(turn)
	}
}

// Close frees the memory. No other call may be running, and the graph must still be open.
func (d *Disk) Close() error {
	if d.tier == nil {
		return nil
	}
	return d.tier.Close()
}
