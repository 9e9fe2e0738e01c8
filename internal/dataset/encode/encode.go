// Package encode copies a data set, with some of its columns in a compact encoding.
package encode

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/format"
)

// Plan is the work of encoding one graph, which is open whole.
type Plan struct {
	graph    *graph.Graph
	manifest *format.Manifest // of the copy
	jobs     []job
}

// job is one column to encode.
type job struct {
	from   *graph.Column
	plain  build.Column   // in the order of import
	stored *format.Column // in the plan's manifest
	name   string         // of its files
}

// NewPlan checks the encodings that are asked for by "[TYPE:]NAME". It reads no rows.
func NewPlan(g *graph.Graph, asked map[string]string) (*Plan, error) {
	m, err := format.Parse(g.Manifest())
	if err != nil {
		return nil, err
	}
	p, encodings := &Plan{graph: g, manifest: m}, build.NewEncodings(asked)
	add := func(columns []*graph.Column, stored []format.Column, prefix string, rows int64, typeNames ...string) {
		for i, c := range columns {
			plain := build.Column{
				Name: c.String(), DType: c.DType, Shape: c.Shape, Classes: c.Classes, Kind: string(c.Kind),
				Rows: rows, Data: inImportOrder{c}, Encoding: encodings.For(c.Name, typeNames...),
			}
			switch {
			case plain.Encoding == "" || c.Encoding != nil && c.Encoding.Name == string(plain.Encoding):
			case c.Encoding != nil:
				err = cmp.Or(err, fault.Invalidf("column %q is %s already, and the errors of two encodings would add up; encode the original data set", c, c.Encoding.Name))
			default:
				err = cmp.Or(err, plain.CheckEncodable())
				p.jobs = append(p.jobs, job{c, plain, &stored[i], fmt.Sprintf("%s.column-%d", prefix, i)})
			}
		}
	}
	for i, t := range g.NodeTypes {
		add(t.Columns, m.NodeTypes[i].Columns, fmt.Sprint("nodes-", i), int64(t.Count), t.Name)
	}
	for i, t := range g.EdgeTypes {
		if m.EdgeTypes[i].ReverseOf != "" {
			m.EdgeTypes[i].Columns = m.EdgeTypes[t.Reverse.Index].Columns // one list, which both see change
		} else {
			add(t.Columns, m.EdgeTypes[i].Columns, fmt.Sprint("edges-", i), t.Count, t.Name, cmp.Or(t.Reverse, t).Name)
		}
	}
	return p, cmp.Or(encodings.Check(), err)
}

// Fill writes the copy and commits it. It has the graph's parts and lineage. Files that stay the same
// are hard links into dir, the graph's folder, where that is possible.
func (p *Plan) Fill(ctx context.Context, dir string, folder *build.Folder) error {
	var written []format.File
	for _, j := range p.jobs {
		if err := j.run(ctx, folder); err != nil {
			return err
		}
		written = append(append(written, j.stored.Parts...), j.stored.Encoding.Scales)
	}
	for _, t := range p.manifest.EdgeTypes {
		for _, column := range t.Columns {
			for _, lists := range slices.Concat(t.In.Parts, t.Out.Parts) {
				if !column.Listed() {
					delete(lists.Columns, column.Name)
				}
			}
		}
	}
	kept := slices.DeleteFunc(p.manifest.Files(), func(file format.File) bool { return slices.Contains(written, file) || folder.Link(dir, file.Path) })
	if now, err := os.ReadFile(filepath.Join(dir, format.ManifestName)); err != nil || !bytes.Equal(now, p.graph.Manifest()) {
		return cmp.Or(err, fmt.Errorf("%s was replaced while it was being encoded; try again", dir))
	}
	if err := p.copyFiles(ctx, folder, kept); err != nil {
		return err
	}
	build.FingerprintEncodings(p.manifest)
	return folder.Commit(p.manifest)
}

func (j *job) run(ctx context.Context, folder *build.Folder) error {
	encoder, err := folder.NewEncoder(ctx, j.plain, nil)
	for part := 0; part < len(j.stored.Parts) && err == nil; part++ {
		rows := j.from.Part(part)
		j.stored.Parts[part], err = encoder.Write(ctx, fmt.Sprintf("part-%d/%s", part, j.name), bytes.NewReader(rows), int64(len(rows)/j.from.RowBytes()))
	}
	if err != nil {
		return err
	}
	return encoder.Finish("shared/"+j.name+".scales", j.stored)
}

func (p *Plan) copyFiles(ctx context.Context, folder *build.Folder, files []format.File) error {
	var size int64
	for _, file := range files {
		size += file.Size
	}
	task := folder.Progress.Start("copying", size)
	defer task.End()
	for _, file := range files {
		data, err := p.graph.File(file.Path)
		if err != nil {
			return err
		}
		w := folder.NewFile(file.Path)
		for piece := range slices.Chunk(data, 8<<20) {
			_, err := w.Write(piece)
			if task.Add(int64(len(piece))); err != nil || ctx.Err() != nil {
				return cmp.Or(err, context.Cause(ctx))
			}
		}
		if _, err := w.Finish(); err != nil {
			return err
		}
	}
	return nil
}

// inImportOrder reads whole rows of a column, whichever parts they lie in.
type inImportOrder struct{ *graph.Column }

func (c inImportOrder) ReadAt(into []byte, offset int64) (int, error) {
	size := c.RowBytes()
	for at, row := 0, offset/int64(size); at < len(into); at, row = at+size, row+1 {
		part, index := c.locate(row)
		copy(into[at:][:size], c.Part(part)[index*int64(size):])
	}
	return len(into), nil
}

func (c inImportOrder) locate(row int64) (part int, index int64) {
	if c.Nodes == nil {
		return c.LocateEdge(row)
	}
	part, within := c.Nodes.Locate(uint32(row))
	return part, int64(within)
}
