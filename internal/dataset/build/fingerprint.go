package build

import (
	"fmt"
	"io"
	"slices"

	"github.com/zeebo/xxh3"

	"example.com/hopfeed/internal/dataset/format"
)

// fingerprint digests the logical content of a data set of one part. The order of types counts,
// since draws are keyed by it; that of columns and splits does not. ends has the digest of each
// edge type's ends.
func fingerprint(m *format.Manifest, ends map[string]string) string {
	hash := xxh3.New()
	for _, t := range m.NodeTypes {
		fmt.Fprintf(hash, "nodes %x %d %s %s %s\n", t.Name, t.Count, t.IDKind, t.IDs.Checksum, t.IDText.Checksum)
		describeData(hash, t.Columns, t.Splits)
	}
	for _, t := range m.EdgeTypes {
		fmt.Fprintf(hash, "edges %x %d %t %x %s\n", t.Name(), t.Count, t.Undirected, t.ReverseOf, ends[t.Name()])
		describeData(hash, t.Columns, t.Splits)
	}
	return digest(hash)
}

// describeData writes names in hexadecimal, whose spelling no Unicode version can change.
func describeData(out io.Writer, columns []format.Column, splits []format.Split) {
	var lines []string
	for _, c := range columns {
		lines = append(lines, fmt.Sprintf("column %x %s %d %x %s\n", c.Name, c.DType, c.Shape, c.Classes, c.Parts[0].Checksum))
		if c.Kind == format.Text {
			lines = append(lines, fmt.Sprintf("text %x %s\n", c.Name, c.Text.Checksum))
		}
	}
	for _, s := range splits {
		lines = append(lines, fmt.Sprintf("split %x %s %s %s\n", s.Name, s.Rows.Checksum, s.Src.Checksum, s.Dst.Checksum))
		if s.Times != nil {
			lines = append(lines, fmt.Sprintf("times %x %s %s\n", s.Name, s.Times.DType, s.Times.Whole.Checksum))
		}
		for _, c := range s.Labels {
			lines = append(lines, fmt.Sprintf("label %x %x %s %d %x %s\n", s.Name, c.Name, c.DType, c.Shape, c.Classes, c.Whole.Checksum))
		}
	}
	slices.Sort(lines)
	for _, line := range lines {
		_, _ = io.WriteString(out, line)
	}
}

// Assignment returns the fingerprint of a manifest's cut, from its part sizes and places.
func Assignment(m *format.Manifest) string {
	hash := xxh3.New()
	for _, t := range m.NodeTypes {
		fmt.Fprintf(hash, "%d %s\n", t.PartSizes, t.Places.Checksum)
	}
	return digest(hash)
}

func digest(hash *xxh3.Hasher) string { return fmt.Sprintf("%x", hash.Sum128().Bytes()) }
