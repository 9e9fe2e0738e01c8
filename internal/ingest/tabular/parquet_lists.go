package tabular

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"

	"github.com/parquet-go/parquet-go"
)

// errRagged says that a column's lists have several lengths, so it is read again as text.
var errRagged = errors.New("the lists have several lengths")

// spell is take for lists that are no vectors. It writes each as JSON, as a CSV file would have it.
func (l *leafReader) spell(values []parquet.Value) error {
	for _, v := range values {
		if v.RepetitionLevel() == 0 {
			if l.row == l.rows {
				return errEnough
			} else if l.row > 0 {
				l.endSpelling()
			}
			l.row++
		}
		if v.IsNull() && v.DefinitionLevel() < l.elementLevel() {
			continue
		}
		if l.element.reset(); !v.IsNull() {
			l.decode(&l.element, v)
		}
		switch l.spelling = append(l.spelling, ','); {
		case v.IsNull():
			l.spelling = append(l.spelling, "null"...)
		case len(l.element.ends) > 0:
			quoted, _ := json.Marshal(string(l.element.text)) // a string always can be
			l.spelling = append(l.spelling, quoted...)
		case l.element.isFloat:
			l.spelling = strconv.AppendFloat(l.spelling, l.element.floats[0], 'g', -1, 64)
		default:
			l.spelling = strconv.AppendInt(l.spelling, l.element.ints[0], 10)
		}
	}
	if l.values.len() < blockRows {
		return nil
	}
	defer l.values.reset()
	return errors.Join(l.into.add(&l.values), context.Cause(l.into.table.reader.Context))
}

// endSpelling adds the current row's list. An empty one is a gap.
func (l *leafReader) endSpelling() {
	if len(l.spelling) > 0 {
		l.spelling = append(l.spelling, ']')
		l.spelling[0] = '['
	}
	l.values.addText(l.spelling)
	l.spelling = l.spelling[:0]
}
