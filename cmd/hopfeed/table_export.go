package main

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/dataset/npy"
	"example.com/hopfeed/source"
	"example.com/hopfeed/table"
)

type tableExport struct {
	Name  string `arg:"" help:"The table, or with --at a mutable column."`
	File  string `arg:"" help:"The .npy file. Without --ids-to, row i is that of node i."`
	IDsTo string `name:"ids-to" placeholder:"FILE" help:"Export the rows that have been written, and their ids to this .npy or .json file."`
	Field string `placeholder:"NAME" help:"The field of a host table that has several."`
	tablePlace
}

func (c *tableExport) Run(ctx context.Context) error {
	if filepath.Clean(c.IDsTo) == filepath.Clean(c.File) {
		return errors.New("--ids-to must be another file than the rows'")
	}
	if c.Field != "" && c.At != "" {
		return errors.New("--field: only a host table has fields")
	}
	return c.use(ctx, withHost(c.Name, c.exportHost), func(src *source.Source) error {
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
		if err = src.Export(ctx, c.Name, &ids, c.File); err != nil {
			_ = os.Remove(c.IDsTo) // they would pass for the ids of an older file of rows
		}
		return err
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
