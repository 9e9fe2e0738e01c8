package tabular

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"

	"example.com/hopfeed/blocks"
)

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
		}
		l.into.absent = l.absent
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
		case l.into.isKey && !l.into.mayLack:
			return errors.New("the id is missing")
		case isList && v.DefinitionLevel() < elementLevel:
			continue
		default:
			l.addGap()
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
		for range l.into.Width() {
			l.addGap()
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

func (l *leafReader) addGap() {
	switch {
	case l.into.kind == textKind:
		l.values.addText(nil)
	case l.into.mayLack && !l.values.declared.IsFloat():
		l.values.addNoID()
	default:
		l.values.addMissing()
	}
}
