package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/fault"
	"example.com/hopfeed/internal/npy"
	"example.com/hopfeed/internal/wire"
	"example.com/hopfeed/source"
	"example.com/hopfeed/table"
)

// pieceBytes of rows are moved at a time, so that a file can be larger than memory.
const pieceBytes = 16 << 20

// readIDs takes ids as they are, or the name of one file of them.
func readIDs(words ...string) (ids blocks.IDs, err error) {
	if len(words) == 1 && slices.Contains([]string{".npy", ".json"}, filepath.Ext(words[0])) {
		if ids, err = readIDFile(words[0]); err != nil {
			err = fmt.Errorf("--ids %s: %w", words[0], err)
		}
		return ids, err
	}
	for _, word := range words {
		id, err := strconv.ParseInt(word, 10, 64)
		if err != nil || strconv.FormatInt(id, 10) != word {
			return blocks.IDs{Text: words}, nil
		}
		ids.Ints = append(ids.Ints, id)
	}
	return ids, nil
}

func readIDFile(path string) (ids blocks.IDs, err error) {
	if filepath.Ext(path) == ".json" {
		text, err := os.ReadFile(path)
		if err == nil {
			err = wire.Unmarshal(wire.JSON, text, &ids)
		}
		return ids, err
	}
	array, err := npy.Read(path)
	if err != nil {
		return ids, err
	}
	if array.DType.IsFloat() || array.DType == blocks.Bool || array.Width() != 1 {
		return ids, fmt.Errorf("ids must be a list of integers, not %s of shape %v", array.DType, array.Shape)
	}
	if array, err = wire.Convert(array, blocks.Int64); err == nil {
		ids.Ints, err = blocks.View[int64](array)
	}
	return ids, err
}

func writeIDFile(path string, ids blocks.IDs) error {
	switch {
	case filepath.Ext(path) == ".json":
		return os.WriteFile(path, wire.Marshal(wire.JSON, ids), 0o666)
	case len(ids.Text) > 0:
		return fmt.Errorf("--ids-to %s: these ids are text, so name a .json file", path)
	}
	return npy.Write(path, blocks.TensorOf(ids.Ints))
}

func needIntegers(ids blocks.IDs) error {
	if len(ids.Text) > 0 {
		return errors.New("--ids: a host table has integer ids only")
	}
	return nil
}

type tableLoad struct {
	Name     string   `arg:"" help:"The table, or with --at a mutable column."`
	Data     []string `required:"" sep:"none" placeholder:"[FIELD=]FILE" help:"A .npy file with a row per id. A host table takes one for each field."`
	IDs      []string `name:"ids" placeholder:"ID" help:"The ids, or one .npy or .json file of them. With --at, row i is otherwise that of node i."`
	NodeType string   `help:"The node type of a new table, in a graph with types."`
	tablePlace
}

// rowFile is an open array that is read piece by piece.
type rowFile struct {
	field, path string
	*npy.Array
}

func (c *tableLoad) Run(ctx context.Context) error {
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
	err = c.use(ctx, func() error { return c.loadHost(ctx, ids, files) }, func(src *source.Source) error { return c.loadShared(ctx, src, ids, files) })
	if err == nil {
		_, err = fmt.Printf("loaded %d rows into %s\n", files[0].Shape[0], printable(c.Name))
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
	if len(c.IDs) == 0 {
		return errors.New("a host table needs --ids")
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

func (c *tableLoad) loadShared(ctx context.Context, src *source.Source, ids blocks.IDs, files []rowFile) error {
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

type tableExport struct {
	Name  string `arg:"" help:"The table, or with --at a mutable column."`
	File  string `arg:"" help:"The .npy file. Without --ids-to, row i is that of node i."`
	IDsTo string `name:"ids-to" placeholder:"FILE" help:"Export the rows that have been written, and their ids to this .npy or .json file."`
	Field string `help:"The field of a host table that has several."`
	tablePlace
}

func (c *tableExport) Run(ctx context.Context) error {
	if filepath.Clean(c.IDsTo) == filepath.Clean(c.File) {
		return errors.New("--ids-to must be another file than the rows'")
	}
	return c.use(ctx, onHost(c.Name, c.exportHost), func(src *source.Source) error {
		if c.IDsTo == "" {
			return src.Export(ctx, c.Name, nil, c.File)
		}
		ids, err := src.WrittenIDs(ctx, c.Name)
		if err == nil {
			err = writeIDFile(c.IDsTo, ids)
		}
		if err != nil {
			return err
		}
		return src.Export(ctx, c.Name, &ids, c.File)
	})
}

func (c *tableExport) exportHost(h *table.Host) error {
	fields := h.Fields()
	f := slices.IndexFunc(fields, func(f table.Field) bool { return f.Name == c.Field || c.Field == "" && len(fields) == 1 })
	if f < 0 || c.IDsTo == "" {
		return errors.New("a host table needs --ids-to, and --field with one of the fields that hopfeed table info shows")
	}
	view, err := h.View()
	if err != nil {
		return err
	}
	defer view.Release()
	file, err := npy.Create(c.File, fields[f].DType, fields[f].Shape...)
	if err != nil {
		return err
	}
	defer file.Discard()
	entries := maps.Collect(view.All())
	ids := slices.Sorted(maps.Keys(entries))
	var piece []byte
	for i, id := range ids {
		if piece = append(piece, entries[id].Field(fields[f].Name).Data...); len(piece) >= pieceBytes || i == len(ids)-1 {
			if _, err := file.Write(piece); err != nil {
				return err
			}
			piece = piece[:0]
		}
	}
	if err := writeIDFile(c.IDsTo, blocks.IDs{Ints: ids}); err != nil {
		return err
	}
	return file.Close()
}
