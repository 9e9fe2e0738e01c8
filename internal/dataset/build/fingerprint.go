package build

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/zeebo/xxh3"

	"example.com/hopfeed/internal/dataset/format"
)

// fingerprint digests the logical content of a data set of one part. The order of types counts,
// since draws are keyed by it; that of columns and splits does not. ends has the digest of each
// edge type's ends. An encoded column counts as its entry in plain.
func fingerprint(m *format.Manifest, ends map[string]string, plain map[string]format.Column) string {
	hash := xxh3.New()
	for _, t := range m.NodeTypes {
		fmt.Fprintf(hash, "nodes %x %d %s %s %s\n", t.Name, t.Count, t.IDKind, t.IDs.Checksum, t.IDText.Checksum)
		describeData(hash, t.Columns, t.Splits, plain)
	}
	for _, t := range m.EdgeTypes {
		fmt.Fprintf(hash, "edges %x %d %t %x %s\n", t.Name(), t.Count, t.Undirected, t.ReverseOf, ends[t.Name()])
		describeData(hash, t.Columns, t.Splits, plain)
	}
	return digest(hash)
}

// describeData writes names in hexadecimal, whose spelling no Unicode version can change.
func describeData(out io.Writer, columns []format.Column, splits []format.Split, plain map[string]format.Column) {
	var lines []string
	for _, c := range columns {
		if c.Encoding != nil {
			c = plain[c.Parts[0].Path]
		}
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

// FingerprintEncodings gives a manifest with encoded columns a fingerprint of its own, and keeps its
// lineage. It is the same whether they were encoded at import or later, and in any parts.
func FingerprintEncodings(m *format.Manifest) {
	var lines []string
	describe := func(kind string, index int, columns []format.Column) {
		for _, c := range columns {
			if c.Encoding != nil {
				lines = append(lines, fmt.Sprintf("%s %d %x %s %s\n", kind, index, c.Name, c.Encoding.Name, c.Encoding.Scales.Checksum))
			}
		}
	}
	for i, t := range m.NodeTypes {
		describe("nodes", i, t.Columns)
	}
	for i, t := range m.EdgeTypes {
		describe("edges", i, t.Columns)
	}
	if slices.Sort(lines); len(lines) > 0 {
		m.Lineage, m.Unencoded = cmp.Or(m.Lineage, m.Fingerprint), cmp.Or(m.Unencoded, m.Fingerprint)
		hash := xxh3.New()
		fmt.Fprint(hash, m.Unencoded, lines)
		m.Fingerprint = digest(hash)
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
