package wire

import (
	"encoding/binary"
	"io"
	"math"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"example.com/hopfeed/blocks"
)

const (
	// An array above smallArray bytes is not copied into the writer, but sent from where it is.
	smallArray = 4 << 10
	// A writer that has grown past largeWriter bytes is not recycled.
	largeWriter = 1 << 20
)

// Writer builds one message. It keeps the large arrays that it is given until [Writer.WriteTo],
// so they must not change before then.
type Writer struct {
	format  Format
	text    appender
	pack    *msgpack.Encoder // writes to text, and so never fails
	pending []pendingArray
	waiting int64 // the bytes of pending
	open    []container
	place   func(pieces ...[]byte) (offset int, fits bool) // see Share
}

// pendingArray belongs before byte at of the text.
type pendingArray struct {
	at     int
	tensor blocks.Tensor
	width  int // JSON: the entries of each inner list, or 0 for none
}

type container struct {
	kind  Kind
	at    int // MessagePack: where an object's count goes
	count int
}

type appender []byte

func (a *appender) Write(p []byte) (int, error) {
	*a = append(*a, p...)
	return len(p), nil
}

func (a *appender) WriteByte(c byte) error {
	*a = append(*a, c)
	return nil
}

var writers = sync.Pool{New: func() any {
	w := new(Writer)
	w.pack = msgpack.NewEncoder(&w.text)
	return w
}}

// NewWriter returns an empty writer.
func NewWriter(format Format) *Writer {
	w := writers.Get().(*Writer)
	w.format = format
	return w
}

// Release recycles w.
func (w *Writer) Release() {
	if cap(w.text) <= largeWriter {
		clear(w.pending)
		w.place = nil
		w.text, w.pending, w.waiting, w.open = w.text[:0], w.pending[:0], 0, w.open[:0]
		writers.Put(w)
	}
}

// Len returns the size of the message, or -1 for JSON whose numbers are yet to be spelt out.
func (w *Writer) Len() int64 {
	if w.format == JSON && len(w.pending) > 0 {
		return -1
	}
	return int64(len(w.text)) + w.waiting
}

// WriteTo sends the message. It may be called again.
func (w *Writer) WriteTo(out io.Writer) (int64, error) {
	var total int64
	var err error
	send := func(p []byte) bool {
		if err == nil && len(p) > 0 {
			var n int
			n, err = out.Write(p)
			total += int64(n)
		}
		return err == nil
	}
	var spelt []byte
	from := 0
	for _, array := range w.pending {
		send(w.text[from:array.at])
		if from = array.at; w.format == MessagePack {
			send(array.tensor.Data)
			continue
		}
		const piece = 8 << 10
		count := len(array.tensor.Data) / array.tensor.DType.Size()
		for low := 0; low < count && err == nil; low += piece {
			spelt = array.appendJSON(spelt[:0], low, min(low+piece, count))
			send(spelt)
		}
	}
	send(w.text[from:])
	return total, err
}

// begin comes before each value, and reports whether the format is JSON.
func (w *Writer) begin() bool {
	if last := len(w.open) - 1; last >= 0 && w.open[last].kind == List {
		w.count()
	}
	return w.format == JSON
}

func (w *Writer) count() {
	c := &w.open[len(w.open)-1]
	if c.count++; c.count > 1 && w.format == JSON {
		w.text = append(w.text, ',')
	}
}

// Object starts an object. Write a Key and a value for each field, then call End.
func (w *Writer) Object() {
	if w.begin() {
		w.text = append(w.text, '{')
	} else {
		w.text = append(w.text, msgpcode.Map32, 0, 0, 0, 0)
	}
	w.open = append(w.open, container{kind: Object, at: len(w.text) - 4})
}

// List starts a list of exactly n values. Write them, then call End.
func (w *Writer) List(n int) {
	if w.begin() {
		w.text = append(w.text, '[')
	} else {
		_ = w.pack.EncodeArrayLen(n)
	}
	w.open = append(w.open, container{kind: List})
}

// End ends the innermost object or list.
func (w *Writer) End() {
	c := w.open[len(w.open)-1]
	w.open = w.open[:len(w.open)-1]
	switch {
	case w.format == JSON && c.kind == List:
		w.text = append(w.text, ']')
	case w.format == JSON:
		w.text = append(w.text, '}')
	case c.kind == Object:
		binary.BigEndian.PutUint32(w.text[c.at:], uint32(c.count))
	}
}

// Key starts a field of an object.
func (w *Writer) Key(key string) {
	w.count()
	if w.String(key); w.format == JSON {
		w.text = append(w.text, ':')
	}
}

// Field writes a key and its Value.
func (w *Writer) Field(key string, value any) {
	w.Key(key)
	w.Value(value)
}

// Null writes null.
func (w *Writer) Null() {
	if w.begin() {
		w.text = append(w.text, "null"...)
	} else {
		_ = w.pack.EncodeNil()
	}
}

// Bool writes true or false.
func (w *Writer) Bool(value bool) {
	if w.begin() {
		w.text = strconv.AppendBool(w.text, value)
	} else {
		_ = w.pack.EncodeBool(value)
	}
}

// String writes a string.
func (w *Writer) String(value string) {
	if w.begin() {
		w.text = appendQuoted(w.text, value)
	} else {
		_ = w.pack.EncodeString(value)
	}
}

// Int writes an integer.
func (w *Writer) Int(value int) { w.number(number{uint64(value), signed}) }

func (w *Writer) number(n number) {
	switch {
	case w.begin():
		w.text = appendNumber(w.text, n, 64)
	case n.form == signed:
		_ = w.pack.EncodeInt(int64(n.bits))
	case n.form == unsigned:
		_ = w.pack.EncodeUint(n.bits)
	default:
		_ = w.pack.EncodeFloat64(n.float())
	}
}

func appendNumber(out []byte, n number, precision int) []byte {
	switch f := n.float(); {
	case n.form == signed:
		return strconv.AppendInt(out, int64(n.bits), 10)
	case n.form == unsigned:
		return strconv.AppendUint(out, n.bits, 10)
	case math.IsNaN(f):
		return append(out, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(out, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(out, `"-Infinity"`...)
	case f == 0 && math.Signbit(f):
		return append(out, "-0.0"...) // -0 would be read as an integer
	default:
		return strconv.AppendFloat(out, f, 'g', -1, precision)
	}
}

func appendQuoted(out []byte, text string) []byte {
	const hex = "0123456789abcdef"
	out = append(out, '"')
	for _, c := range text {
		switch {
		case c == '"' || c == '\\':
			out = append(out, '\\', byte(c))
		case c < ' ' || c >= 0x7f && c < 0xa0: // controls, which a terminal would obey
			out = append(out, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			out = utf8.AppendRune(out, c)
		}
	}
	return append(out, '"')
}
