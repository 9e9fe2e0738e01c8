package tabular

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"

	"example.com/hopfeed/internal/ingest/schema"
)

// leaf is a column of a Parquet file.
type leaf struct {
	*parquet.Column
	name string
	// logical is the value of its logical type in the footer. The library forgets some.
	logical any
	// sparse is the indices of a Spark vector, which a dense one leaves empty.
	sparse *parquet.Column
}

// leaves flattens structs, and takes a list under its own name.
func leaves(group *parquet.Column, prefix string) (found []leaf) {
	for _, c := range group.Columns() {
		name := prefix + c.Name()
		inner := leaves(c, name+".")
		switch {
		case c.Leaf():
			found = append(found, leaf{Column: c, name: name})
		case len(inner) == 4 && inner[2].name == name+".indices" && inner[3].name == name+".values":
			found = append(found, leaf{Column: inner[3].Column, name: name, sparse: inner[2].Column})
		case len(inner) == 1 && len(c.Columns()) == 1 && (c.Repeated() || c.Columns()[0].Repeated()):
			found = append(found, leaf{Column: inner[0].Column, name: name})
		default:
			found = append(found, inner...)
		}
	}
	return found
}

// guarded turns the library's panics on damaged files into errors.
func guarded(read func() error) (err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = fmt.Errorf("the Parquet file is damaged: %v", reason)
		}
	}()
	return read()
}

func (r *Reader) parquetFile(c *content) (file *parquet.File, columns []leaf, err error) {
	data, size, err := r.randomAccess(c)
	if err != nil {
		return nil, nil, err
	}
	err = guarded(func() error {
		var tail [8]byte
		if _, err := data.ReadAt(tail[:], max(0, size-8)); string(tail[4:]) != "PAR1" || int64(binary.LittleEndian.Uint32(tail[:])) > size {
			return errors.Join(errors.New("the Parquet file has no footer: it is truncated"), err)
		}
		options := []parquet.FileOption{parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(int(min(size, 256<<10)))}
		if file, err = parquet.OpenFile(data, size, options...); err == nil && needsUnpacking(file) {
			unpacked := r.Scratch.New()
			c.closers = append(c.closers, unpacked.Close)
			if err = unpackPages(file, unpacked); err == nil {
				file, err = parquet.OpenFile(unpacked, unpacked.Size(), options...)
			}
		}
		if err == nil {
			columns = leaves(file.Root(), "")
			elements := slices.DeleteFunc(slices.Clone(file.Metadata().Schema), func(e format.SchemaElement) bool { return !e.Type.Valid })
			for i, l := range columns {
				if annotation := l.Type().LogicalType(); annotation != nil {
					columns[i].logical = annotation.Value
				} else if l.Index() < len(elements) {
					columns[i].logical = elements[l.Index()].LogicalType.Value
				}
			}
		}
		return err
	})
	return file, columns, in(c.name, err)
}

func (t *Table) openParquet(c *content) error {
	firstFile, first, err := t.reader.parquetFile(c)
	if err != nil {
		return err
	}
	all, err := t.columnsOfAllShards(first)
	if err != nil {
		return err
	}
	var names []string
	for _, l := range all {
		names = append(names, l.name)
	}
	index := indexOf(firstFile)
	if index.counted != nil && !slices.Contains(names, index.counted.Name) {
		names, index.columns = append(names, index.counted.Name), append(index.columns, index.counted.Name)
	}
	if err := t.setFields(names, true); err != nil {
		return err
	}
	for i, field := range t.fields {
		field.isPandasIndex = slices.Contains(index.columns, names[i])
		field.isRange = i == len(all)
	}
	for i, l := range all {
		field := t.fields[i]
		field.isList = l.MaxRepetitionLevel() > 0
		if field.kind, _, _ = l.decoder(); l.MaxRepetitionLevel() == 1 && t.hints.MixedIsText && (field.kind != numberKind || field.wantsText() || field.wanted == schema.List) {
			field.kind, field.spellsLists = textKind, true
		}
	}
	t.load = func(shard *content) (err error) {
		defer shard.close()
		file, columns := firstFile, first
		if shard != c {
			if file, columns, err = t.reader.parquetFile(shard); err != nil {
				return err
			}
		}
		return t.loadParquet(shard, file, columns, names)
	}
	return t.chooseKeys()
}

// columnsOfAllShards adds the columns that only later shards have, or give a type.
func (t *Table) columnsOfAllShards(first []leaf) ([]leaf, error) {
	all := slices.Clone(first)
	for _, shard := range t.shards {
		if shard.size < 0 { // it can be read only once, and loadParquet refuses what it adds
			continue
		}
		c, err := t.reader.open(shard)
		var columns []leaf
		if err == nil && c.format == parquetFormat {
			_, columns, err = t.reader.parquetFile(c)
		}
		if err != nil {
			return nil, err
		}
		c.close()
		for _, l := range columns {
			if at := slices.IndexFunc(all, func(known leaf) bool { return known.name == l.name }); at < 0 {
				all = append(all, l)
			} else if all[at].isNull() {
				all[at] = l
			}
		}
	}
	return all, nil
}

// addGaps gives a column that a shard lacks a gap in each of its rows.
func (c *Column) addGaps(rows int64, isList bool) error {
	if c.isKey && !c.mayLack {
		return errors.New("the id is missing")
	}
	l := &leafReader{into: c, absent: c.absent + rows}
	if isList && c.Shape == nil && c.kind != textKind {
		c.absent = l.absent
		return nil
	}
	if c.DType.IsFloat() {
		l.values.declared = c.DType
	}
	return l.addAbsent()
}

func (t *Table) loadParquet(shard *content, file *parquet.File, columns []leaf, names []string) error {
	t.marks = append(t.marks, mark{row: t.Rows, file: shard.name})
	var rows int64
	for _, group := range file.RowGroups() { // some writers leave the file's own count at 0
		rows += group.NumRows()
	}
	if t.reader.Preview && rows > previewRows {
		rows, t.Partial = previewRows, true
	}
	if at := slices.IndexFunc(columns, func(l leaf) bool { return !slices.Contains(names, l.name) }); at >= 0 {
		return fmt.Errorf("%s has the column %q, which %s lacks", shard.name, columns[at].name, t.first.name)
	}
	failures, counted := make([]error, len(t.fields)), indexOf(file).counted
	var group errgroup.Group
	group.SetLimit(max(1, t.reader.Workers))
	for i, c := range t.fields {
		at := slices.IndexFunc(columns, func(l leaf) bool { return l.name == names[i] })
		switch {
		case c.skipped:
			continue
		case at < 0 && counted != nil && counted.Name == names[i]:
			failures[i] = counted.addTo(c, rows)
			continue
		case at < 0 || columns[at].isNull() && (c.kind != numberKind || c.isList):
			failures[i] = in(shard.name+" has no "+c.title(), c.addGaps(rows, c.isList))
			continue
		}
		group.Go(func() error {
			l := &leafReader{leaf: columns[at], into: c, rows: rows, absent: c.absent}
			c.absent = 0
			if err := guarded(func() error { return l.read(file) }); errors.Is(err, errRagged) {
				c.mixed = true
			} else if err != nil {
				failures[i] = fmt.Errorf("%s, %s: %w", t.Where(t.Rows+max(0, l.row-1)), c.title(), err)
			}
			t.reader.task.Add(shard.packedSize / int64(len(t.fields)))
			return nil
		})
	}
	_ = group.Wait()
	t.Rows += rows
	if i := slices.IndexFunc(failures, func(err error) bool { return err != nil }); i >= 0 {
		return failures[i]
	}
	return nil
}
