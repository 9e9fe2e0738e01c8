package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/dataset/npy"
	"example.com/hopfeed/internal/dataset/summary"
	"example.com/hopfeed/source"
	"example.com/hopfeed/table"
)

// pieceBytes of rows are moved at a time, so that a file can be larger than memory.
const pieceBytes = 16 << 20

type tableLoad struct {
	Name     string   `arg:"" help:"The table, or with --at a mutable column."`
	Data     []string `required:"" sep:"none" placeholder:"[FIELD=]FILE" help:"A .npy file with a row per id. A host table takes one for each field."`
	IDs      []string `name:"ids" placeholder:"ID" help:"The ids, or one .npy or .json file of them. With --at, row i is otherwise that of node i."`
	NodeType string   `placeholder:"TYPE" help:"The node type of a new table, in a graph with types."`
	tablePlace
}

// rowFile is an open array that is read piece by piece.
type rowFile struct {
	field, path string
	*npy.Array
}

func (c *tableLoad) Run(ctx context.Context) error {
	c.mayStartState = true
	ids, err := readIDs(c.IDs...)
	if err != nil {
		return err
	}
	files := make([]rowFile, len(c.Data))
	for i, argument := range c.Data {
		f := &files[i]
		if f.path = argument; c.At == "" {
			var named bool
			if f.field, f.path, named = strings.Cut(argument, "="); !named {
				return fmt.Errorf("--data %s: name the field, as in feat=%s; for a server's table, add --at URL", argument, argument)
			}
		}
		file, err := os.Open(f.path)
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err == nil {
			f.Array, err = npy.Open(file, info.Size())
		}
		if err == nil && (f.IsText() || len(f.Shape) == 0) {
			err = errors.New("the array must hold rows of numbers")
		}
		if err != nil {
			return fmt.Errorf("%s: %w", f.path, err)
		}
	}
	err = c.use(ctx, func() error { return c.loadHost(ctx, ids, files) }, func(src *source.Source) error { return c.loadTable(ctx, src, ids, files) })
	if err == nil {
		_, err = fmt.Printf("loaded %d rows into %s\n", files[0].Shape[0], summary.Printable(c.Name))
	}
	return err
}

func checkLengths(files []rowFile, ids int) error {
	for _, f := range files {
		if f.Shape[0] != ids {
			return fmt.Errorf("%s has %d rows, for %d ids", f.path, f.Shape[0], ids)
		}
	}
	return nil
}

// eachPiece hands the rows of some files to write, piece by piece.
func eachPiece(ctx context.Context, ids blocks.IDs, files []rowFile, write func(blocks.IDs, blocks.Columns) error) error {
	columns, rowBytes := make(blocks.Columns, len(files)), 8
	for i, f := range files {
		columns[i] = blocks.Column{Name: f.field, Tensor: blocks.Tensor{DType: f.DType, Shape: slices.Clone(f.Shape)}}
		rowBytes += columns[i].RowBytes()
	}
	for first, each := 0, max(1, pieceBytes/rowBytes); first < ids.Len(); first += each {
		piece := ids.Slice(first, min(ids.Len(), first+each))
		for i, f := range files {
			columns[i].Reset(f.DType, piece.Len(), f.Shape[1:]...)
			if _, err := f.ReadAt(columns[i].Data, int64(first)*int64(columns[i].RowBytes())); err != nil {
				return fmt.Errorf("%s: %w", f.path, err)
			}
		}
		if err := cmp.Or(write(piece, columns), context.Cause(ctx)); err != nil {
			return fmt.Errorf("after %d rows: %w", first, err)
		}
	}
	return nil
}

func (c *tableLoad) loadHost(ctx context.Context, ids blocks.IDs, files []rowFile) error {
	if len(c.IDs) == 0 || c.NodeType != "" {
		return errors.New("a host table needs --ids, and has no --node-type; for a server's table, add --at URL")
	}
	if err := cmp.Or(needIntegers(ids), checkLengths(files, ids.Len())); err != nil {
		return err
	}
	h, err := table.OpenHost(c.Name)
	if fault.CodeOf(err) == fault.NotFound {
		var fields []table.Field
		for _, f := range files {
			fields = append(fields, table.Field{Name: f.field, DType: f.DType, Shape: f.Shape[1:]})
		}
		h, err = table.CreateHost(c.Name, fields...)
	}
	if err != nil {
		return err
	}
	defer h.Close()
	return eachPiece(ctx, ids, files, func(ids blocks.IDs, rows blocks.Columns) error { return h.Put(ids.Ints, rows) })
}

func (c *tableLoad) loadTable(ctx context.Context, src *source.Source, ids blocks.IDs, files []rowFile) error {
	if len(files) > 1 {
		return errors.New("--data: only a host table has several fields")
	}
	info, err := src.Table(ctx, c.Name)
	isNew := fault.CodeOf(err) == fault.NotFound
	if isNew {
		info.Spec = table.Spec{DType: files[0].DType, Shape: files[0].Shape[1:], NodeType: c.NodeType}
	} else if err != nil {
		return err
	}
	if len(c.IDs) == 0 {
		if ids, err = everyID(src, &info.Spec, files[0].Shape[0]); err != nil {
			return fmt.Errorf("without --ids: %w", err)
		}
	}
	if err = checkLengths(files, ids.Len()); err == nil && isNew {
		_, err = src.CreateTable(ctx, c.Name, info.Spec)
	}
	if err != nil {
		return err
	}
	err = eachPiece(ctx, ids, files, func(ids blocks.IDs, rows blocks.Columns) error {
		receipt, err := src.Push(ctx, table.Push{Table: c.Name, Op: table.Assign, IDs: ids, Rows: rows[0].Tensor, Step: syncStep(&info)})
		if err == nil && !receipt.Accepted {
			err = fmt.Errorf("step %d of table %q closed meanwhile", info.Step, c.Name)
		}
		return err
	})
	if err != nil && isNew {
		err = errors.Join(err, src.DropTable(context.WithoutCancel(ctx), c.Name))
	}
	return err
}

func syncStep(info *table.Info) int64 {
	if info.Sync == nil {
		return 0
	}
	return info.Step
}

// everyID returns the ids of a table's numbered rows, if it has that many, or else of its nodes.
func everyID(src *source.Source, spec *table.Spec, count int) (ids blocks.IDs, err error) {
	if spec.Rows > 0 {
		if spec.Rows != int64(count) {
			return ids, fmt.Errorf("the table has %d rows, and the file %d", spec.Rows, count)
		}
		for id := range spec.Rows {
			ids.Ints = append(ids.Ints, id)
		}
		return ids, nil
	}
	nodes, err := src.Graph().NodeType(spec.NodeType)
	if err != nil {
		return ids, err
	}
	rows := make([]uint32, nodes.Count)
	for row := range rows {
		rows[row] = uint32(row)
	}
	nodes.AppendIDs(&ids, rows)
	return ids, nil
}
