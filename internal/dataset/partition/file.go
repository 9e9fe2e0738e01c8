package partition

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/dataset/npy"
)

// Save writes the owners as one .npy array of int64, which is what DGL and PyG expect.
func (a Assignment) Save(path string) error {
	out, err := npy.Create(path, blocks.Int64)
	if err != nil {
		return err
	}
	defer out.Discard()
	var wide []int64
	for owners := range slices.Chunk(a.Owners, 1<<16) {
		wide = wide[:0]
		for _, part := range owners {
			wide = append(wide, int64(part))
		}
		if _, err := out.Write(blocks.TensorOf(wide).Data); err != nil {
			return err
		}
	}
	return out.Close()
}

// Load reads an assignment from one .npy file that has the rows of all node types in their order,
// or from a "type=path" for each type. With parts 0, the highest part named is the last.
func Load(g *graph.Graph, files []string, parts int) (Assignment, error) {
	a := Assignment{Parts: parts, Owners: make([]uint16, nodeCount(g))}
	limit, owners := cmp.Or(parts, format.MaxParts), byType(g, a.Owners)
	given := make([]bool, len(g.NodeTypes))
	for _, path := range files {
		into, first, last := a.Owners, 0, len(given)
		if name, rest, found := strings.Cut(path, "="); found && g.Typed() && !exists(path) {
			t, err := g.NodeType(name)
			if err != nil {
				return a, fmt.Errorf("assignment %s: %w", path, err)
			}
			path, into, first, last = rest, owners[t.Index], t.Index, t.Index+1
		}
		for i := first; i < last; i++ {
			if given[i] {
				return a, fault.Invalidf("%s assigns nodes that an earlier file has assigned", path)
			}
			given[i] = true
		}
		if err := readOwners(into, path, limit); err != nil {
			return a, err
		}
	}
	if missing := slices.Index(given, false); missing >= 0 {
		return a, fault.Invalidf("no assignment is given for node type %q", g.NodeTypes[missing].Name)
	}
	if parts == 0 && len(a.Owners) > 0 {
		a.Parts = int(slices.Max(a.Owners)) + 1
		if slices.Min(a.Owners) > 0 {
			return a, fault.Invalidf("the assignment gives part 0 no node; parts count from 0, so subtract 1, or give --parts to keep it empty")
		}
	}
	return a, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func readOwners(owners []uint16, path string, parts int) error {
	array, err := npy.Read(path)
	if err != nil && exists(path) && !strings.HasSuffix(path, ".npy") {
		return fmt.Errorf(`%w; for a part per line, as METIS writes, run numpy.save("a.npy", numpy.loadtxt(FILE, int))`, err)
	} else if err != nil {
		return err
	}
	if array.Rows() != len(owners) || array.Width() != 1 {
		return fault.Invalidf("%s has the shape %v, but needs one part for each of %d nodes", path, array.Shape, len(owners))
	}
	for row := range owners {
		part := array.Float(row)
		if !(part >= 0 && part < float64(parts)) || part != math.Trunc(part) {
			return fault.Invalidf("%s gives row %d the part %v, but the parts are 0 to %d", path, row, part, parts-1)
		}
		owners[row] = uint16(part)
	}
	return nil
}
