package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/edsrzf/mmap-go"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/dataset/npy"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
)

// Inference describes a model to [Infer].
type Inference struct {
	Feature string // the node column that the first layer reads
	Layers  int
	// Apply computes a layer, counted from 0, and returns a row for each seed of the batch. The
	// batch has one block with every in-edge of its seeds, which are all of one type. Its feature
	// called Feature holds the layer's input. Calls come one at a time, and the result may use the
	// batch's memory or that of the previous result.
	Apply func(layer int, batch *blocks.Batch) (blocks.Tensor, error)
	// Output is the .npy file for the last layer's result, whose row i belongs to the node of row i
	// at import. With types, "out.npy" stands for "out.user.npy" and so on. A removed node has zeros.
	Output string

	EdgeFeatures []string
	Hide         []string // splits of edges to treat as absent
	BatchEdges   int64    // as in Options; 0 means 250,000
	Workers      int
	Version      *int64 // of a live graph; nil is the latest when the run begins
	// Progress, if set, is called after each batch with the nodes done so far, over all layers.
	Progress func(done, total int64)
}

// Infer computes a model's output for every node, one layer at a time and without sampling, so
// each edge is read once per layer. Memory stays within a few batches: the results between layers
// lie in temporary files beside Output, which appears whole or not at all.
func Infer(ctx context.Context, src Source, model Inference) (err error) {
	if model.Layers < 1 || model.Apply == nil || model.Feature == "" || model.Output == "" {
		return fault.Invalidf("inference needs Feature, Apply, Output and Layers of at least 1")
	}
	run := &inference{Inference: model}
	if run.graph, err = src.Graph().At(ctx, model.Version); err != nil {
		return err
	}
	if err := readGraph(src, func() error { run.seeds = sampler.EveryNode(run.graph); return nil }); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(model.Output), filepath.Base(model.Output)+".layers-")
	if err != nil {
		return fmt.Errorf("write %s: %w", model.Output, err)
	}
	input := &layerOutput{}
	defer func() { err = errors.Join(err, input.discard(), os.RemoveAll(scratch)) }()
	for layer := range model.Layers {
		output := &layerOutput{Source: src, name: model.Feature, path: filepath.Join(scratch, fmt.Sprint(layer, ".npy"))}
		from := src
		if layer > 0 {
			from = input
		}
		err := errors.Join(run.layer(ctx, layer, from, output), input.discard())
		if input = output; err != nil {
			return fmt.Errorf("layer %d: %w", layer, err)
		}
	}
	return input.saveAs(run.graph, model.Output)
}

type inference struct {
	Inference
	graph *graph.Graph
	seeds sampler.Seeds
	done  int64
}

func (run *inference) layer(ctx context.Context, layer int, from Source, output *layerOutput) error {
	for _, t := range run.graph.NodeTypes {
		var rows blocks.Tensor
		if run.seeds.Nodes[t.Index].IDs.Len() > 0 {
			var err error
			if rows, err = run.writeType(ctx, layer, from, t, pathOf(output.path, t)); err != nil {
				return err
			}
		}
		if err := output.add(t, rows); err != nil {
			return err
		}
	}
	return nil
}

// writeType writes one node type's rows of a layer, and returns their dtype and shape.
func (run *inference) writeType(ctx context.Context, layer int, from Source, t *graph.NodeType, path string) (all blocks.Tensor, err error) {
	o := Options{
		Seeds: sampler.Seeds{Nodes: run.seeds.Nodes[t.Index:][:1]}, Layers: []sampler.Layer{sampler.Full()},
		Sampling: sampler.Options{Hide: run.Hide}, EdgeFeatures: run.EdgeFeatures,
		BatchEdges: cmp.Or(run.BatchEdges, 250_000), Workers: run.Workers, Version: new(run.graph.Version()),
	}
	if layer == 0 {
		o.Features = []string{run.Feature}
	}
	l, err := New(from, o)
	if err != nil {
		return all, err
	}
	defer func() { err = errors.Join(err, l.Close()) }()
	var file *npy.Writer
	written := 0 // rows
	for batch, err := range l.Batches(ctx, 0) {
		if err != nil {
			return all, err
		}
		seeds := len(batch.InputIndex)
		rows, err := run.Apply(layer, batch)
		if err := cmp.Or(err, rows.Check()); err != nil {
			return all, err
		}
		if file == nil {
			all = blocks.Tensor{DType: rows.DType, Shape: append([]int{t.Count}, rows.Shape[1:]...)}
			if file, err = npy.Create(path, all.DType, all.Shape[1:]...); err != nil {
				return all, err
			}
			defer file.Discard()
		}
		if want := append([]int{seeds}, all.Shape[1:]...); rows.DType != all.DType || !slices.Equal(rows.Shape, want) {
			return all, fault.Invalidf("Apply returned %s of shape %v, but the batch needs %s of shape %v", rows.DType, rows.Shape, all.DType, want)
		}
		if written, err = writeRows(file, written, t, rows); err != nil {
			return all, err
		}
		batch.Release()
		if run.done += int64(seeds); run.Progress != nil {
			run.Progress(run.done, int64(run.seeds.Len())*int64(run.Layers))
		}
	}
	return all, file.Close()
}

// writeRows writes those of the next nodes from row on, with zeros for the removed ones around them.
// It returns the row that comes next.
func writeRows(file io.Writer, row int, t *graph.NodeType, rows blocks.Tensor) (next int, err error) {
	size, data := rows.RowBytes(), rows.Data
	for ; row < t.Count && err == nil; row++ {
		kept := 0
		for ; kept < len(data) && !t.Removed(uint32(row)); row++ {
			kept += size
		}
		if _, err = file.Write(data[:kept]); err != nil || !t.Removed(uint32(row)) {
			break
		}
		data = data[kept:]
		_, err = file.Write(make([]byte, size))
	}
	return row, err
}

func pathOf(path string, t *graph.NodeType) string {
	if t.Name == "" {
		return path
	}
	return strings.TrimSuffix(path, ".npy") + "." + url.QueryEscape(t.Name) + ".npy"
}

// layerOutput is a source whose only node feature is the mapped result of a layer.
type layerOutput struct {
	Source
	name, path string
	rows       []blocks.Tensor // by node type; absent for a type without nodes
	mapped     []mmap.MMap
	files      []string
}

// add maps the file of the next node type, whose dtype and shape rows has.
func (o *layerOutput) add(t *graph.NodeType, rows blocks.Tensor) error {
	if !rows.Absent() {
		file, err := os.Open(pathOf(o.path, t))
		if err != nil {
			return err
		}
		defer file.Close()
		data, err := mmap.Map(file, mmap.RDONLY, 0)
		if err != nil {
			return err
		}
		o.mapped, o.files = append(o.mapped, data), append(o.files, file.Name())
		rows.Data = data[len(data)-t.Count*rows.RowBytes():]
	}
	o.rows = append(o.rows, rows)
	return nil
}

func (o *layerOutput) AttachedBytes(request *source.Request, batch *blocks.Batch) int64 {
	size := o.Source.AttachedBytes(request, batch)
	for i, rows := range o.rows {
		size += int64(len(batch.NodeSets[i].Rows)) * int64(rows.RowBytes())
	}
	return size
}

func (o *layerOutput) Attach(ctx context.Context, request *source.Request, batch *blocks.Batch) error {
	if err := o.Source.Attach(ctx, request, batch); err != nil {
		return err
	}
	for i, rows := range o.rows {
		if rows.Absent() {
			continue
		}
		set, size := &batch.NodeSets[i], rows.RowBytes()
		set.Features = slices.Grow(set.Features[:0], 1)[:1]
		column := &set.Features[0]
		column.Name = o.name
		column.Reset(rows.DType, len(set.Rows), rows.Shape[1:]...)
		for at, row := range set.Rows {
			copy(column.Data[at*size:][:size], rows.Data[int(row)*size:])
		}
	}
	return nil
}

func (o *layerOutput) unmap() (err error) {
	for i := range o.mapped {
		err = errors.Join(err, o.mapped[i].Unmap())
	}
	o.mapped = nil
	return err
}

func (o *layerOutput) discard() error {
	err := o.unmap()
	for _, file := range o.files {
		err = errors.Join(err, os.Remove(file))
	}
	o.files = nil
	return err
}

func (o *layerOutput) saveAs(g *graph.Graph, path string) error {
	err := o.unmap()
	for _, t := range g.NodeTypes {
		if !o.rows[t.Index].Absent() {
			err = errors.Join(err, os.Rename(pathOf(o.path, t), pathOf(path, t)))
		}
	}
	o.files = nil
	return err
}
