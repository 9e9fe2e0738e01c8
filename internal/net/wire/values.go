package wire

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"

	"example.com/hopfeed/blocks"
)

// Value writes v, which is made of:
//   - an Encoder, an encoding.TextMarshaler or json.RawMessage;
//   - blocks.Tensor, blocks.Columns and blocks.IDs;
//   - []int32, []int64, []uint32, []uint64, []float32 and []float64, as Numbers does;
//   - scalars, pointers, other slices, and maps with string keys;
//   - structs, by their json tags. Both omitempty and omitzero leave out what is zero or empty.
func (w *Writer) Value(v any) {
	value := reflect.ValueOf(v)
	if v == nil || value.Kind() == reflect.Pointer && value.IsNil() {
		w.Null()
		return
	}
	switch v := v.(type) {
	case Encoder:
		v.Encode(w)
	case blocks.Tensor:
		w.Tensor(v)
	case blocks.IDs:
		w.IDs(v)
	case blocks.Columns:
		w.Object()
		for _, column := range v {
			w.Field(column.Name, column.Tensor)
		}
		w.End()
	case []int32:
		w.Numbers(blocks.TensorOf(v))
	case []int64:
		w.Numbers(blocks.TensorOf(v))
	case []uint32:
		w.Numbers(blocks.TensorOf(v))
	case []uint64:
		w.Numbers(blocks.TensorOf(v))
	case []float32:
		w.Numbers(blocks.TensorOf(v))
	case []float64:
		w.Numbers(blocks.TensorOf(v))
	case []string:
		w.List(len(v))
		for _, text := range v {
			w.String(text)
		}
		w.End()
	case json.RawMessage:
		w.rawJSON(v)
	case encoding.TextMarshaler:
		text, _ := v.MarshalText() // empty text is refused by whoever reads it
		w.String(string(text))
	default:
		w.reflected(value)
	}
}

// Optional writes a field unless its value is zero or empty.
func (w *Writer) Optional(key string, value any) {
	if !isEmpty(reflect.ValueOf(value)) {
		w.Field(key, value)
	}
}

// rawJSON writes JSON as it is. MessagePack carries it as binary data, so not a byte changes.
func (w *Writer) rawJSON(text json.RawMessage) {
	switch {
	case len(text) == 0:
		w.Null()
	case w.begin():
		w.text = append(w.text, text...)
	default:
		_ = w.pack.EncodeBytes(text)
	}
}

func (w *Writer) member(v reflect.Value) {
	if v.CanAddr() && v.Kind() == reflect.Struct {
		v = v.Addr() // for an Encoder with a pointer receiver
	}
	w.Value(v.Interface())
}

func (w *Writer) reflected(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		w.Bool(v.Bool())
	case kind == reflect.String:
		w.String(v.String())
	case v.CanInt():
		w.number(number{uint64(v.Int()), signed})
	case v.CanUint():
		w.number(unsignedNumber(v.Uint()))
	case v.CanFloat():
		w.number(floatNumber(v.Float()))
	case kind == reflect.Pointer && isPlainStruct(v.Type().Elem()):
		w.reflected(v.Elem())
	case kind == reflect.Pointer:
		w.Value(v.Elem().Interface())
	case kind == reflect.Slice || kind == reflect.Array:
		w.List(v.Len())
		for i := range v.Len() {
			w.member(v.Index(i))
		}
		w.End()
	case kind == reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		w.Object()
		for _, key := range keys {
			w.Field(key.String(), v.MapIndex(key).Interface())
		}
		w.End()
	default:
		w.Object()
		for _, field := range fieldsOf(v.Type()) {
			if value := v.FieldByIndex(field.index); !field.optional || !isEmpty(value) {
				w.Key(field.name)
				w.member(value)
			}
		}
		w.End()
	}
}

func isPlainStruct(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t != reflect.TypeFor[blocks.Tensor]() && t != reflect.TypeFor[blocks.IDs]()
}

func isEmpty(v reflect.Value) bool {
	return v.IsZero() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0
}

// Value reads into what v points to: a Decoder, or what [Writer.Value] writes. A struct's field
// tagged `wire:"required"` must be there; any other may be null, which leaves it as it was.
func (r *Reader) Value(v any) {
	switch v := v.(type) {
	case Decoder:
		v.Decode(r)
	case *blocks.Tensor:
		r.Tensor(v)
	case *blocks.IDs:
		r.IDs(v)
	case *blocks.Columns:
		*v = (*v)[:0]
		for name := range r.Fields() {
			if *v = grow(r, *v, 1); r.err == nil {
				column := &(*v)[len(*v)-1]
				column.Name = name
				r.Tensor(&column.Tensor)
			}
		}
	case *[]int32:
		vector(r, v)
	case *[]int64:
		vector(r, v)
	case *[]uint32:
		vector(r, v)
	case *[]uint64:
		vector(r, v)
	case *[]float32:
		vector(r, v)
	case *[]float64:
		vector(r, v)
	case *json.RawMessage:
		if *v = nil; r.Peek() != Binary {
			r.transcribe((*[]byte)(v))
		} else if *v = r.bytes(Binary, nil); !json.Valid(*v) {
			r.Failf("binary data in place of a value must be JSON")
		}
	case encoding.TextUnmarshaler:
		r.check(v.UnmarshalText([]byte(r.String())))
	default:
		r.reflected(reflect.ValueOf(v).Elem())
	}
}

func (r *Reader) reflected(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		v.SetBool(r.Bool())
	case kind == reflect.String:
		v.SetString(r.String())
	case v.CanInt():
		v.SetInt(int64(r.whole(-1<<(v.Type().Bits()-1), 1<<(v.Type().Bits()-1)-1)))
	case v.CanUint():
		v.SetUint(r.whole(0, math.MaxUint64>>(64-v.Type().Bits())))
	case v.CanFloat():
		v.SetFloat(r.real().float())
	case kind == reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		r.Value(v.Interface())
	case kind == reflect.Slice:
		v.SetLen(0)
		for i := range r.Items() {
			if r.reserve(2 * int(v.Type().Elem().Size())) {
				v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
				r.Value(v.Index(i).Addr().Interface())
			}
		}
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for key := range r.Fields() {
			element := reflect.New(v.Type().Elem())
			r.Value(element.Interface())
			v.SetMapIndex(reflect.ValueOf(key).Convert(v.Type().Key()), element.Elem())
		}
	default:
		r.structure(v)
	}
}

func (r *Reader) structure(v reflect.Value) {
	fields := fieldsOf(v.Type())
	given := make([]bool, len(fields))
	for key := range r.Fields() {
		i := slices.IndexFunc(fields, func(f structField) bool { return f.name == key })
		if i < 0 {
			r.Unknown()
		} else if given[i] = !r.Null(); given[i] {
			r.Value(v.FieldByIndex(fields[i].index).Addr().Interface())
		}
	}
	for i, field := range fields {
		if field.required && !given[i] {
			r.Failf("the field %q is missing", field.name)
		}
	}
}

type structField struct {
	name               string
	index              []int
	optional, required bool
}

var structFields sync.Map // reflect.Type → []structField

func fieldsOf(t reflect.Type) []structField {
	if known, ok := structFields.Load(t); ok {
		return known.([]structField)
	}
	if t.Kind() != reflect.Struct {
		panic(fmt.Sprintf("wire: a message cannot hold %s", t))
	}
	var fields []structField
	for i := range t.NumField() {
		field := t.Field(i)
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "" && field.Anonymous:
			for _, inner := range fieldsOf(field.Type) {
				inner.index = append([]int{i}, inner.index...)
				fields = append(fields, inner)
			}
		case name != "" && name != "-":
			fields = append(fields, structField{name, field.Index, strings.Contains(options, "omit"), field.Tag.Get("wire") == "required"})
		}
	}
	structFields.Store(t, fields)
	return fields
}
