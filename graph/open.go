package graph

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync/atomic"

	"example.com/hopfeed/internal/dataset/delta"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/machine"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/dataset/mirror"
)

// Open maps the data set in dir: the given parts of it, or all if none is given. Of a data set at
// s3://BUCKET/PATH it maps a copy, in the folder HOPFEED_CACHE_DIR or else in the user's cache.
func Open(dir string, parts ...int) (g *Graph, err error) {
	err = mirror.Open(context.Background(), dir, mirror.Options{Parts: parts}, func(dir string) error {
		g, err = openFolder(cmp.Or(dir, "."), parts)
		return err
	})
	return g, err
}

func openFolder(dir string, parts []int) (*Graph, error) {
	at := format.Location{Shared: dir, Parts: map[int]string{}}
	manifest, err := parseManifest(&at)
	if err != nil {
		return nil, err
	}
	for _, part := range parts {
		at.Parts[part] = at.Shared
	}
	for part := 0; len(parts) == 0 && part < manifest.Parts; part++ {
		at.Parts[part] = at.Shared
	}
	g, err := OpenAt(at)
	if now, _ := os.ReadFile(filepath.Join(dir, format.ManifestName)); bytes.Equal(now, at.Manifest) {
		return g, err
	} else if err == nil {
		_ = g.Close()
	}
	return openFolder(dir, parts) // it was replaced meanwhile, so the files may be of two imports
}

// OpenAt opens a data set whose pieces lie in several places, for package client. Its argument is
// internal, so other programs cannot use it, and it may change.
func OpenAt(at format.Location) (*Graph, error) {
	manifest, err := parseManifest(&at)
	if err != nil {
		return nil, err
	}
	for part := range at.Parts {
		if err := manifest.CheckPart(part); err != nil {
			return nil, err
		}
	}
	g := &Graph{manifest: manifest, rawManifest: at.Manifest, files: &files{Location: at, loaded: map[string][]byte{}, origins: map[*byte]format.MappedFile{}}}
	g.fetched, g.files.release = new(atomic.Pointer[Graph]), format.Hold(at.Shared)
	o := opener{Graph: g}
	for i := range manifest.NodeTypes {
		g.NodeTypes = append(g.NodeTypes, o.nodeType(i))
	}
	for i := range manifest.EdgeTypes {
		g.EdgeTypes = append(g.EdgeTypes, o.edgeType(i))
	}
	o.pairReverses()
	if o.err == nil {
		o.err = g.mapCold(machine.Memory() / 10 * 9)
	}
	if o.err != nil {
		return nil, errors.Join(o.err, g.Close())
	}
	return g, nil
}

var bareAddress = regexp.MustCompile(`^[^/\\]+:[0-9]+$`)

func parseManifest(at *format.Location) (*format.Manifest, error) {
	if at.Outline != nil {
		return at.Outline, nil
	}
	path := filepath.Join(at.Shared, format.ManifestName)
	if at.Manifest == nil {
		var err error
		if at.Manifest, err = os.ReadFile(path); err != nil && bareAddress.MatchString(at.Shared) {
			return nil, fmt.Errorf("%s is not a hopfeed data set; if you mean a server, start its address with http:// or https://: %w", at.Shared, err)
		} else if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s is not a hopfeed data set (hopfeed import makes one): %w", at.Shared, err)
		} else if err != nil {
			return nil, err
		}
	}
	manifest, err := format.Parse(at.Manifest)
	if err != nil {
		return nil, fault.New(fault.Corrupt, "%s: %w", path, err)
	}
	return manifest, nil
}

// opener turns a checked manifest into a graph, and remembers the first file that fails.
type opener struct {
	*Graph
	err error
}

func (o *opener) load(dir string, file format.File) []byte {
	if o.err != nil {
		return nil
	}
	var data []byte
	data, o.err = o.files.load(dir, file)
	return data
}

func (o *opener) shared(file format.File) []byte { return o.load(o.files.Shared, file) }

func (o *opener) nodeType(index int) *NodeType {
	stored := &o.manifest.NodeTypes[index]
	t := &NodeType{Name: stored.Name, Index: index, Count: int(stored.Count), Imported: int(stored.Count - stored.Added), starts: []uint32{0}}
	t.places = rawslice.Cast[uint32](o.shared(stored.Places))
	for part, size := range stored.PartSizes {
		t.starts = append(t.starts, t.starts[part]+uint32(size))
	}
	if stored.IDKind != format.RowIDs {
		t.ids = &format.IDTable{
			Values: rawslice.Cast[int64](o.shared(stored.IDs)),
			Text:   o.shared(stored.IDText),
			IsText: stored.IDKind == format.TextIDs,
			Index:  rawslice.Cast[uint32](o.shared(stored.IDIndex)),
		}
	}
	t.Columns, t.removed = o.columns(stored.Columns, t, nil), o.removed(stored.Removed)
	for _, split := range stored.Splits {
		t.Splits = append(t.Splits, o.nodeSplit(t, split))
	}
	return t
}

func (o *opener) removed(stored format.Removed) delta.Removed {
	return delta.Removed{Bits: rawslice.Cast[uint64](o.shared(stored.Bits)), Count: stored.Count}
}

func (o *opener) nodeSplit(t *NodeType, stored format.Split) *Split {
	column := func(c format.Column) *SplitColumn {
		values := blocks.Tensor{DType: c.DType, Shape: append([]int{int(stored.Count)}, c.Shape...), Data: o.shared(c.Whole)}
		return &SplitColumn{Name: c.Name, Kind: Kind(c.Kind), Classes: c.Classes, Tensor: values}
	}
	split := &Split{Name: stored.Name, Nodes: t, Rows: rawslice.Cast[uint32](o.shared(stored.Rows))}
	if stored.Times != nil {
		split.Times = column(*stored.Times)
	}
	for _, label := range stored.Labels {
		split.Labels = append(split.Labels, column(label))
	}
	return split
}

func (o *opener) edgeType(index int) *EdgeType {
	stored := &o.manifest.EdgeTypes[index]
	t := &EdgeType{Name: stored.Name(), Index: index, Count: stored.Count, files: o.files}
	t.idsPerPart, t.removed = stored.IDsPerPart(o.Parts()), o.removed(stored.Removed)
	t.Src, t.Dst = o.NodeTypes[o.manifest.NodeType(stored.Src)], o.NodeTypes[o.manifest.NodeType(stored.Dst)]
	t.Columns = o.columns(stored.Columns, nil, t)
	for direction, lists := range [...]format.Lists{In: stored.In, Out: stored.Out} {
		t.degrees[direction], t.offsets[direction] = lists.Degrees, lists.Parts[0].Offsets
		t.lists[direction] = make([]*Adjacency, o.Parts())
		for part, adjacency := range lists.Parts {
			if o.HoldsLists(part) {
				t.lists[direction][part] = o.adjacency(t, adjacency, cmp.Or(o.files.Parts[part], o.files.Shared))
				t.lists[direction][part].Single, t.lists[direction][part].ByRow = lists.Single, lists.ByRow
			}
		}
	}
	for _, split := range stored.Splits {
		t.Splits = append(t.Splits, &Split{
			Name: split.Name, Edges: t, EdgeIDs: rawslice.Cast[int64](o.shared(split.Rows)),
			Src: rawslice.Cast[uint32](o.shared(split.Src)), Dst: rawslice.Cast[uint32](o.shared(split.Dst)),
		})
	}
	return t
}

func (o *opener) adjacency(t *EdgeType, stored format.Adjacency, dir string) *Adjacency {
	entries := int(stored.Neighbors.Size / 4)
	a := &Adjacency{
		Offsets:   rawslice.Cast[uint64](o.load(dir, stored.Offsets)),
		Neighbors: rawslice.Cast[uint32](o.load(dir, stored.Neighbors)),
		EdgeIDs:   blocks.Tensor{DType: format.EdgeIDType(t.Count), Shape: []int{entries}, Data: o.load(dir, stored.EdgeIDs)},
	}
	for _, column := range t.Columns {
		if column.stored.Listed() {
			a.Columns = append(a.Columns, blocks.Column{Name: column.Name, Tensor: blocks.Tensor{
				DType: column.DType, Shape: append([]int{entries}, column.Shape...), Data: o.load(dir, stored.Columns[column.Name]),
			}})
		}
	}
	return a
}

func (o *opener) columns(stored []format.Column, nodes *NodeType, edges *EdgeType) []*Column {
	columns := make([]*Column, len(stored))
	for i := range stored {
		s := &stored[i]
		columns[i] = &Column{
			Name: s.Name, Nodes: nodes, Edges: edges, DType: s.DType, Shape: s.Shape, Classes: s.Classes, Kind: Kind(s.Kind), Stats: (*Stats)(s.Stats),
			stored: s, parts: make([][]byte, o.Parts()), files: o.files,
		}
		if e := s.Encoding; e != nil {
			columns[i].Encoding = &Encoding{Name: string(e.Name), Scales: slices.Clone(rawslice.Cast[float32](o.shared(e.Scales))), Error: EncodingError(e.Error)}
		}
		for part, dir := range o.files.Parts {
			columns[i].parts[part] = o.load(dir, s.Parts[part])
		}
		if o.files.Shared != "" {
			o.shared(s.Whole) // mapped now, in case a new import replaces the folder later
			o.shared(s.TextOffsets)
			o.shared(s.Text)
		}
	}
	return columns
}

func (o *opener) pairReverses() {
	for i, t := range o.EdgeTypes {
		stored := &o.manifest.EdgeTypes[i]
		if stored.Undirected {
			t.Reverse = t
		}
		for _, other := range o.EdgeTypes {
			if stored.ReverseOf != "" && other.Name == stored.ReverseOf {
				t.Reverse, other.Reverse = other, t
			}
		}
		if o.files.Shared != "" {
			o.shared(stored.In.Degrees)
			o.shared(stored.Out.Degrees)
		}
	}
}
