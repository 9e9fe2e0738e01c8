package build

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/codec"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/inorder"
	"example.com/hopfeed/internal/base/keyed"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/format"
)

const (
	// pieceValues are encoded at a time, which keeps them in the CPU's cache.
	pieceValues = 1 << 15
	// The sample that tells ordinary values from outliers is bounded in rows and in values.
	sampleRows, sampleValues = 8192, 1 << 22
)

// Encodings hands out the encodings that a user has asked for by "[TYPE:]NAME".
type Encodings struct {
	asked   map[string]string
	matched map[string]bool
	columns []string // the full names of all that were offered
}

// NewEncodings returns the encodings of a map from names to encodings.
func NewEncodings(asked map[string]string) *Encodings {
	return &Encodings{asked: asked, matched: map[string]bool{}}
}

// For returns the encoding that is asked for a column, if any. An edge type has its reverse's name
// too. A name with a type wins over a bare one.
func (e *Encodings) For(name string, typeNames ...string) (encoding codec.Encoding) {
	names := []string{name}
	for _, typeName := range slices.Backward(typeNames) {
		if typeName != "" {
			names = append(names, typeName+":"+name)
		}
	}
	for _, name := range names {
		if asked, found := e.asked[name]; found {
			encoding, e.matched[name] = codec.Encoding(asked), true
		}
	}
	e.columns = append(e.columns, names[len(names)-1])
	return encoding
}

// Check returns an error for an unknown encoding, or for a name that no call of For has matched.
func (e *Encodings) Check() error {
	for _, name := range slices.Sorted(maps.Keys(e.asked)) {
		if err := codec.Encoding(e.asked[name]).Check(); err != nil {
			return fault.Invalidf("encode %q: %w", name, err)
		}
		if !e.matched[name] {
			return fault.Invalidf("encode: unknown column %q; the data set has %q", name, e.columns[:min(len(e.columns), 20)])
		}
	}
	return nil
}

// CheckEncodable returns an error if c has an encoding, and numbers that must stay exact.
func (c *Column) CheckEncodable() error {
	var holds string
	switch {
	case c.Encoding == "":
		return nil
	case len(c.Classes) > 0:
		holds = "classes"
	case c.Kind == format.Dates:
		holds = "dates"
	case !c.DType.IsFloat() && c.RowBytes() == c.DType.Size():
		holds = "a text or a whole number in each row, and these must stay exact"
	case c.RowBytes()/c.DType.Size() > format.MaxRowBytes/4:
		holds = "rows that are too wide for float32"
	default:
		return nil
	}
	return fault.Invalidf("column %q cannot be encoded: it holds %s", c.Name, holds)
}

// withEncodings returns the input with the encodings that it asks for set in its columns.
func (in Input) withEncodings() (_ *Input, err error) {
	encodings := NewEncodings(in.Encode)
	choose := func(columns []Column, typeNames ...string) []Column {
		columns = slices.Clone(columns)
		for i := range columns {
			columns[i].Encoding = encodings.For(columns[i].Name, typeNames...)
			err = cmp.Or(err, columns[i].CheckEncodable())
		}
		return columns
	}
	in.Nodes, in.Edges = slices.Clone(in.Nodes), slices.Clone(in.Edges)
	for i, t := range in.Nodes {
		in.Nodes[i].Columns = choose(t.Columns, t.Name)
	}
	for i, t := range in.Edges {
		stored := in.edgeType(&t)
		names := []string{stored.Name()}
		if t.Undirected && t.Src != t.Dst {
			names = append(names, new(reverseOf(stored)).Name())
		}
		in.Edges[i].Columns = choose(t.Columns, names...)
	}
	return &in, cmp.Or(encodings.Check(), err)
}

// Encoder writes the files of one encoded column, and measures its error.
type Encoder struct {
	folder *Folder
	column Column
	width  int
	survey codec.Survey
	codec  *codec.Encoder
	errors deviations
}

// NewEncoder reads all of a column to choose its scales, and refuses a value that its encoding
// cannot hold. visit, if set, sees the column's bytes in order.
func (f *Folder) NewEncoder(ctx context.Context, c Column, visit func(piece []byte)) (*Encoder, error) {
	e := &Encoder{folder: f, column: c, width: c.RowBytes() / c.DType.Size()}
	sample, err := e.sample()
	if err != nil {
		return nil, err
	}
	e.survey, e.errors.worst = codec.NewSurvey(sample, e.width), make([]float64, e.width)
	empty := slices.Clone(e.survey)
	err = e.eachPiece(ctx, "measuring ", c.Data, c.Rows, func(p *someRows) error {
		p.survey = append(p.survey[:0], empty...)
		p.survey.Add(p.values)
		return c.Encoding.CheckValues(p.values, e.width, p.first)
	}, func(p *someRows) error {
		if e.survey.Merge(p.survey); visit != nil {
			visit(p.plain)
		}
		return nil
	})
	if err == nil {
		e.codec, err = codec.NewEncoder(c.Encoding, e.survey)
	}
	if err != nil {
		return nil, fmt.Errorf("column %q: %w", c.Name, err)
	}
	return e, nil
}

// sample returns a row from each of equal stretches of the column. It depends on nothing else.
func (e *Encoder) sample() (values []float64, err error) {
	c, count := &e.column, min(e.column.Rows, sampleRows, max(1, sampleValues/int64(e.width)))
	row := make([]byte, c.RowBytes())
	for i := range count {
		at := i*c.Rows/count + int64(keyed.Mix(uint64(i))%uint64(c.Rows/count))
		if err := ReadAt(c.Data, row, at*int64(len(row))); err != nil {
			return nil, fmt.Errorf("column %q: %w", c.Name, err)
		}
		values = appendFloats(values, blocks.Tensor{DType: c.DType, Data: row})
	}
	return values, nil
}

// someRows are on their way through a worker.
type someRows struct {
	first         int64
	plain, stored []byte
	values        []float64
	decoded       []float32
	survey        codec.Survey
	errors        deviations
}

// eachPiece calls work for the pieces of some rows on all cores, and then emit for each in order.
func (e *Encoder) eachPiece(ctx context.Context, verb string, data io.ReaderAt, rows int64, work, emit func(*someRows) error) error {
	size, step := int64(e.column.RowBytes()), max(16, int64(pieceValues/e.width))
	step = max(1, min(step, format.WriteUnit/size))
	task := e.folder.Progress.Start(verb+e.column.Name, rows*size)
	defer task.End()
	return inorder.Run(ctx, e.folder.Workers, inorder.Stages[someRows]{
		Take: func(p *someRows, i int64) (bool, error) {
			p.first = i * step
			return p.first < rows, nil
		},
		Work: func(p *someRows) error {
			p.plain = rawslice.Resize(p.plain, int(min(step, rows-p.first)*size))
			if err := fault.Reading(func() error { return ReadAt(data, p.plain, p.first*size) }); err != nil {
				return err
			}
			p.values = appendFloats(p.values[:0], blocks.Tensor{DType: e.column.DType, Data: p.plain})
			return work(p)
		},
		Emit: func(p *someRows) error {
			task.Add(int64(len(p.plain)))
			return emit(p)
		},
	})
}

func appendFloats(floats []float64, t blocks.Tensor) []float64 {
	start := len(floats)
	floats = rawslice.Extend(floats, start+len(t.Data)/t.DType.Size())
	added := floats[start:]
	if t.DType == blocks.Float32 {
		for i, x := range rawslice.Cast[float32](t.Data) {
			added[i] = float64(x)
		}
		return floats
	}
	for i := range added {
		added[i] = t.Float(i)
	}
	return floats
}

// Write encodes some of the column's rows, in any order, to a file.
func (e *Encoder) Write(ctx context.Context, path string, data io.ReaderAt, rows int64) (format.File, error) {
	w := e.folder.NewFile(path)
	err := e.eachPiece(ctx, "encoding ", data, rows, func(p *someRows) error {
		p.stored, p.decoded = rawslice.Resize(p.stored, len(p.values)/e.width*e.codec.RowBytes()), rawslice.Resize(p.decoded, len(p.values))
		e.codec.Encode(p.stored, p.values)
		e.codec.DecodeAll(rawslice.Bytes(p.decoded), p.stored)
		p.errors.measure(p.values, p.decoded, e.width)
		return nil
	}, func(p *someRows) error {
		e.errors.merge(&p.errors)
		_, err := w.Write(p.stored)
		return err
	})
	if err != nil {
		return format.File{}, err
	}
	return w.Finish()
}

// Finish writes the scales to a shared file, and makes stored describe the encoded column.
func (e *Encoder) Finish(scalesPath string, stored *format.Column) (err error) {
	encoding := &format.Encoding{Name: e.column.Encoding}
	var largest, ofRange float64
	for i, worst := range e.errors.worst {
		if largest = max(largest, worst); e.survey.Range(i) > 0 {
			ofRange = max(ofRange, worst/e.survey.Range(i))
		}
	}
	encoding.Error = format.EncodingError{RMS: rounded(math.Sqrt(e.errors.squares / max(1, e.errors.count))), Max: rounded(largest), OfRange: rounded(ofRange)}
	if encoding.Name.Scaled() {
		encoding.Scales, err = e.folder.WriteFile(scalesPath, rawslice.Bytes(e.codec.Scales))
	}
	stored.DType, stored.Encoding, stored.Whole = blocks.Float32, encoding, format.File{}
	return err
}

// rounded keeps three digits, which do not depend on the order of a sum.
func rounded(x float64) float64 {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(min(x, math.MaxFloat32), 'g', 3, 64), 64)
	return x
}

// deviations sums how far decoded values lie from the finite ones that they stand for.
type deviations struct {
	worst          []float64 // by place in a row
	squares, count float64
}

func (d *deviations) measure(values []float64, decoded []float32, width int) {
	worst, squares, count := rawslice.Resize(d.worst, width), 0.0, len(values)
	clear(worst)
	for first := 0; first < len(values); first += width {
		for i, x := range values[first:][:len(worst)] {
			off := math.Abs(float64(decoded[first+i]) - x)
			if math.IsNaN(off) {
				count--
			} else if squares += off * off; off > worst[i] {
				worst[i] = off
			}
		}
	}
	*d = deviations{worst, squares, float64(count)}
}

func (d *deviations) merge(other *deviations) {
	for i, off := range other.worst {
		d.worst[i] = max(d.worst[i], off)
	}
	d.squares, d.count = d.squares+other.squares, d.count+other.count
}
