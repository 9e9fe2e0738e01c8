package wire

import (
	"cmp"
	"maps"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/sample/compiled"
	"example.com/hopfeed/sampler"
)

// chooser points at the fields of a sampler.Chooser. It is an object, or the name of a method alone.
type chooser struct{ *sampler.Chooser }

func (c chooser) options() []option {
	return []option{
		{"method", &c.Method, c.Method != ""},
		{"alpha", &c.Alpha, c.Alpha != 0},
		{"epsilon", &c.Epsilon, c.Epsilon != 0},
		{"walks", &c.Walks, c.Walks != 0},
		{"length", &c.Length, c.Length != 0},
		{"stop", &c.Stop, c.Stop != 0},
		{"metapath", &c.Metapath, len(c.Metapath) > 0},
		{"backward", &c.Backward, c.Backward},
		{"budget", (*sizes)(&c.Budget), len(c.Budget) > 0},
		{"clusters", &c.Clusters, c.Clusters != 0},
		{"column", &c.Column, c.Column != ""},
		{"shared", &c.Shared, c.Shared},
		{"draws", &c.Draws, c.Draws != 0},
		{"coverage", &c.Coverage, c.Coverage != 0},
	}
}

func (c chooser) Encode(w *Writer) { writeOptions(w, c.options()) }

func (c chooser) Decode(r *Reader) {
	if r.Peek() == String {
		c.Method = r.String()
	} else {
		readOptions(r, c.options())
	}
	if c.Method == "" {
		r.Failf(`the field "method" is missing`)
	}
}

// implied returns the request's options with those that its chooser stands for.
func (m *Sample) implied() sampler.Options {
	options := m.Sampling
	compiled.Imply(&options)
	return options
}

// padding points at the fields of a sampler.Padding.
type padding struct{ *sampler.Padding }

func (p padding) options() []option {
	return []option{
		{"seeds", (*sizes)(&p.Seeds), len(p.Seeds) > 0}, {"nodes", (*sizes)(&p.Nodes), len(p.Nodes) > 0}, {"edges", (*sizes)(&p.Edges), len(p.Edges) > 0},
	}
}

func (p padding) Encode(w *Writer) { writeOptions(w, p.options()) }
func (p padding) Decode(r *Reader) { readOptions(r, p.options()) }

func isPadded(m *Sample) bool {
	return len(m.Sampling.Pad.Seeds)+len(m.Sampling.Pad.Nodes)+len(m.Sampling.Pad.Edges) > 0
}

// ReadOptions reads the JSON of the fields choose and pad, each of which may be empty.
func ReadOptions(choose, pad string, into *sampler.Options) error {
	var err error
	if choose != "" {
		err = Unmarshal(JSON, []byte(choose), chooser{&into.Choose})
	}
	if pad != "" {
		err = cmp.Or(err, Unmarshal(JSON, []byte(pad), padding{&into.Pad}))
	}
	return err
}

func writeOptions(w *Writer, options []option) {
	w.Object()
	defer w.End()
	for _, option := range options {
		if option.set {
			w.Field(option.key, option.place)
		}
	}
}

func readOptions(r *Reader, options []option) {
	for key := range r.Fields() {
		if place := placeOf(options, key); place == nil {
			r.Unknown()
		} else if !r.Null() {
			r.Value(place)
		}
	}
}

// sizes is a number or a list of them, or an object with one of those for each type.
type sizes sampler.Sizes

func (s *sizes) Encode(w *Writer) {
	w.Object()
	defer w.End()
	for _, name := range slices.Sorted(maps.Keys(*s)) {
		w.Field(cmp.Or(name, defaultKey), (*s)[name])
	}
}

func (s *sizes) Decode(r *Reader) {
	const bytesOfEntry = 128
	read := func(name string) {
		var numbers []int
		if r.reserve(bytesOfEntry); r.Peek() == Number {
			numbers = []int{r.Int()}
		} else {
			r.Value(&numbers)
		}
		(*s)[name] = numbers
	}
	if *s = (sizes{}); r.Peek() != Object {
		read("")
		return
	}
	for name := range r.Fields() {
		if name == defaultKey {
			name = ""
		}
		read(name)
	}
}

// mask is a list of bools, as a bare list.
type mask struct{ flags *[]bool }

func (m mask) Encode(w *Writer) { w.Numbers(blocks.TensorOf(*m.flags)) }

func (m mask) Decode(r *Reader) {
	var flags blocks.Tensor
	r.Tensor(&flags)
	for i := 0; i < flags.Rows() && flags.Width() == 1; i++ {
		*m.flags = append(*m.flags, flags.Int(i) != 0)
	}
}
