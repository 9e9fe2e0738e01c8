// Package graph opens a data set: its manifest, topology, columns and splits.
//
// [Open] maps a folder that hopfeed import or [Save] wrote, and [Build] makes a graph in memory.
// To sample either, hand it to source.New; a source's Graph method gives it back, to look up the
// types, each [Column]'s dtype and shape, and each [Split].
//
// Requests and batches name a node by the user's own id. This package names it by its row at import;
// [NodeType.AppendRows] and [NodeType.AppendIDs] translate. A part is at hand if its files are open.
//
// The arrays are mapped and not parsed, so opening takes the same few milliseconds at any size.
// Every slice that this package returns is read-only, and valid until [Graph.Close].
package graph

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"example.com/hopfeed/internal/dataset/delta"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/dataset/format"
)

// Graph is an immutable snapshot of a data set, or of those of its parts that are at hand. A batch
// reads exactly one. It is safe for concurrent use. A graph without types has one node type and
// one edge type, whose names are empty.
type Graph struct {
	NodeTypes []*NodeType
	EdgeTypes []*EdgeType

	manifest    *format.Manifest
	rawManifest []byte
	files       *files
	changes     *delta.Graph           // nil unless the graph is a version of a live one
	base        *Graph                 // likewise
	fetched     *atomic.Pointer[Graph] // the last result of At, shared by all the versions that a client has
}

// Fingerprint identifies the logical content, however it is cut into parts.
func (g *Graph) Fingerprint() string { return g.manifest.Fingerprint }

// Lineage identifies the import that the snapshot descends from. Within a lineage a node keeps its
// row, so stored tables fit every snapshot of it. An import's lineage is its fingerprint.
func (g *Graph) Lineage() string { return cmp.Or(g.manifest.Lineage, g.manifest.Fingerprint) }

// Version counts the updates since that import.
func (g *Graph) Version() int64 {
	if g.changes != nil {
		return g.changes.Version
	}
	return g.manifest.Updates
}

// Assignment identifies the cut into parts.
func (g *Graph) Assignment() string { return g.manifest.Assignment }

// Parts returns the number of parts.
func (g *Graph) Parts() int { return g.manifest.Parts }

// Typed reports whether the nodes and edges have named types.
func (g *Graph) Typed() bool { return g.NodeTypes[0].Name != "" }

// HoldsRows reports whether the column rows of a part are at hand.
func (g *Graph) HoldsRows(part int) bool { return g.files.holds(part) }

// HoldsLists reports whether the neighbour lists of a part are at hand.
func (g *Graph) HoldsLists(part int) bool {
	return g.HoldsRows(part) || (g.manifest.SharedTopology || g.files.AllLists) && g.files.Shared != ""
}

// Manifest returns the text of the manifest.
func (g *Graph) Manifest() []byte { return g.rawManifest }

// Close unmaps the files. Nothing may be reading the graph.
func (g *Graph) Close() error { return g.files.close() }

// NodeType returns the node type called name. The name may be empty if there is only one.
func (g *Graph) NodeType(name string) (*NodeType, error) {
	return findType(g.NodeTypes, "node type", name)
}

// EdgeType returns the edge type called name, as "src:relation:dst". The name may be empty if
// there is only one.
func (g *Graph) EdgeType(name string) (*EdgeType, error) {
	return findType(g.EdgeTypes, "edge type", name)
}

func findType[T fmt.Stringer](types []T, kind, name string) (T, error) {
	if name == "" && len(types) == 1 {
		return types[0], nil
	}
	if name == "" {
		var none T
		return none, fault.Invalidf("the data set has types, so name the %s: %s", kind, listNames(types))
	}
	return find(types, kind, name)
}

// find returns the item called name, or an error that lists the names there are.
func find[T fmt.Stringer](items []T, kind, name string) (T, error) {
	for _, item := range items {
		if item.String() == name {
			return item, nil
		}
	}
	var none T
	return none, fault.Invalidf("unknown %s %q; the data set has %s", kind, name, listNames(items))
}

func listNames[T fmt.Stringer](items []T) string {
	const most = 20
	var names []string
	for _, item := range items {
		if len(names) == most {
			names = append(names, "more")
			break
		}
		if item.String() != "" {
			names = append(names, fmt.Sprintf("%q", item.String()))
		}
	}
	if len(names) == 0 {
		return "none"
	}
	return strings.Join(names, ", ")
}

// qualified returns "type:name", or name alone in a graph without types.
func qualified(typeName, name string) string {
	if typeName == "" {
		return name
	}
	return typeName + ":" + name
}

// called reports whether name is bare or its qualified form, without building that.
func called(name, typeName, bare string) bool {
	prefix, found := strings.CutSuffix(name, bare)
	return found && (prefix == "" || typeName != "" && strings.HasSuffix(prefix, ":") && prefix[:len(prefix)-1] == typeName)
}

// matching returns the items called name, or an error that lists the names there are.
func matching[T interface {
	fmt.Stringer
	Called(name string) bool
}](items []T, kind, name string) ([]T, error) {
	found := slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !item.Called(name) })
	if len(found) == 0 {
		_, err := find(items, kind, name)
		return nil, err
	}
	return found, nil
}
