package tabular

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"golang.org/x/sync/errgroup"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/ingest/schema"
)

// leaf is a column of a Parquet file.
type leaf struct {
	*parquet.Column
	name string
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
		if file, err = parquet.OpenFile(data, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(int(min(size, 256<<10)))); err == nil {
			columns = leaves(file.Root(), "")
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
	var names []string
	for _, l := range first {
		names = append(names, l.name)
	}
	if err := t.setFields(names, true); err != nil {
		return err
	}
	for i, l := range first {
		field := t.fields[i]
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

func (t *Table) loadParquet(shard *content, file *parquet.File, columns []leaf, names []string) error {
	t.marks = append(t.marks, mark{row: t.Rows, file: shard.name})
	rows := file.NumRows()
	if t.reader.Preview && rows > previewRows {
		rows, t.Partial = previewRows, true
	}
	failures := make([]error, len(t.fields))
	var group errgroup.Group
	group.SetLimit(max(1, t.reader.Workers))
	for i, c := range t.fields {
		at := slices.IndexFunc(columns, func(l leaf) bool { return l.name == names[i] })
		if c.skipped {
			continue
		} else if at < 0 {
			failures[i] = fmt.Errorf("%s lacks the %s of %s", shard.name, c.title(), t.first.name)
			break
		}
		group.Go(func() error {
			l := &leafReader{leaf: columns[at], into: c, rows: rows}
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

// leafReader copies one column of one file.
type leafReader struct {
	leaf
	into   *Column
	rows   int64 // to read
	row    int64 // the number begun
	length int   // of the current row's list
	absent int64 // null lists, whose length is not known yet
	values cells
	decode func(*cells, parquet.Value)

	element  cells // for spell
	spelling []byte
}

func (l *leafReader) read(file *parquet.File) error {
	var kind kind
	if kind, l.values.declared, l.decode = l.decoder(); l.rows <= 0 {
		if l.into.DType == 0 && l.into.table.Rows == 0 && len(l.into.table.shards) == 0 {
			l.into.DType = l.values.declared
		}
		return nil
	}
	if l.into.mayLack && !l.values.declared.IsFloat() {
		l.values.declared = blocks.Int64 // which has room for NoID
	}
	isList, take := l.MaxRepetitionLevel() > 0, l.take
	switch {
	case l.decode != nil && l.into.spellsLists && !l.into.isKey:
		l.element.declared, l.values.declared, take, isList = l.values.declared, 0, l.spell, false
	case l.decode == nil, isList && (kind == textKind || l.into.isKey):
		return fmt.Errorf("values of this type cannot be imported; leave them out with --skip-column %q", l.into.Name)
	case kind != l.into.kind:
		return errors.New("its type is not that of the first shard")
	}
	for _, group := range file.RowGroups() {
		if l.sparse != nil {
			if err := eachValue(group.ColumnChunks()[l.sparse.Index()], refuseSparse); err != nil {
				return err
			}
		}
		if err := eachValue(group.ColumnChunks()[l.Index()], take); errors.Is(err, errEnough) {
			break
		} else if err != nil {
			return err
		}
	}
	if l.row != l.rows {
		return fmt.Errorf("the footer claims %d rows, but there are %d", l.rows, l.row)
	}
	if l.into.spellsLists {
		l.endSpelling()
	} else if isList {
		if err := l.endList(); err != nil {
			return err
		} else if l.absent > 0 && l.into.mayTurnText() {
			return errRagged
		} else if l.absent > 0 {
			return fmt.Errorf("every list is empty; leave them out with --skip-column %q", l.into.Name)
		}
	}
	return l.into.add(&l.values)
}

var errEnough = errors.New("enough rows")

func refuseSparse(values []parquet.Value) error {
	if slices.ContainsFunc(values, func(v parquet.Value) bool { return !v.IsNull() }) {
		return errors.New("sparse Spark vectors are not supported; convert them with vector_to_array")
	}
	return nil
}

func eachValue(chunk parquet.ColumnChunk, visit func([]parquet.Value) error) error {
	pages := chunk.Pages()
	defer pages.Close()
	values := make([]parquet.Value, 1024)
	for {
		page, err := pages.ReadPage()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for reader, n := page.Values(), 1; n > 0 && err == nil; {
			if n, err = reader.ReadValues(values); n > 0 {
				if err := visit(values[:n]); err != nil {
					return err
				}
			}
		}
		if parquet.Release(page); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
}

// elementLevel returns the level below which a null is an absent list, and not an absent element.
func (l leaf) elementLevel() int {
	if l.Optional() {
		return l.MaxDefinitionLevel() - 1
	}
	return l.MaxDefinitionLevel()
}

func (l *leafReader) take(values []parquet.Value) error {
	isList := l.MaxRepetitionLevel() > 0
	elementLevel := l.elementLevel()
	for _, v := range values {
		if v.RepetitionLevel() == 0 {
			if l.row == l.rows {
				return errEnough
			}
			if isList && l.row > 0 {
				if err := l.endList(); err != nil {
					return err
				}
			}
			l.row++
		}
		switch {
		case !v.IsNull():
			l.decode(&l.values, v)
		case l.into.mayLack && l.into.kind != textKind && !l.values.declared.IsFloat():
			l.values.addNoID()
		case l.into.isKey && !l.into.mayLack:
			return errors.New("the id is missing")
		case l.into.kind == textKind:
			l.values.addText(nil)
		case isList && v.DefinitionLevel() < elementLevel:
			continue
		default:
			l.values.addMissing()
		}
		l.length++
	}
	if l.values.len() < blockRows || l.absent > 0 {
		return nil
	}
	defer l.values.reset()
	return errors.Join(l.into.add(&l.values), context.Cause(l.into.table.reader.Context))
}

// endList checks a row's length against the others'. An absent list becomes a row of NaN.
func (l *leafReader) endList() error {
	c, length := l.into, l.length
	if l.length = 0; length == 0 {
		l.absent++
	} else if c.Shape == nil {
		c.Shape = []int{length}
		if first := l.values; l.absent > 0 { // the absent rows go before this one
			l.values = cells{declared: first.declared}
			if err := l.addAbsent(); err != nil {
				return err
			}
			l.values = first
		}
	} else if length != c.Shape[0] && c.mayTurnText() {
		return errRagged
	} else if length != c.Shape[0] {
		return fmt.Errorf("the list has %d values and those before have %d; pad them, or give --skip-column %q", length, c.Shape[0], c.Name)
	}
	if c.Shape == nil || l.absent == 0 {
		return nil
	}
	return l.addAbsent()
}

func (l *leafReader) addAbsent() error {
	for ; l.absent > 0; l.absent-- {
		for range l.into.Shape[0] {
			l.values.addMissing()
		}
		if l.absent == 1 || l.values.len() >= blockRows {
			if err := l.into.add(&l.values); err != nil {
				return err
			}
			l.values.reset()
		}
	}
	return nil
}
