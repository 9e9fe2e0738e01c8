package wire

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
)

// DefaultNesting is the default of Bounds.Nesting.
const DefaultNesting = 32

// maxEntries bounds an object, and a list of anything but numbers and strings.
const maxEntries = 1 << 16

// Bounds limits what reading one message may take.
type Bounds struct {
	Nesting int // lists and objects within one another
	// Reserve, if set, is asked before memory is taken, and refuses it by returning an error. In a long
	// message it is also asked for 0 bytes now and then, so that it can stop the reading.
	Reserve func(bytes int64) error
	// Lenient skips unknown fields, as a client must in the replies of a newer server.
	Lenient bool
}

// Reader reads one message. Its first error sticks: later calls do nothing and return zeros, so
// a Decoder need not check. The error names the field at fault.
type Reader struct {
	scan    scanner
	bounds  Bounds
	path    []step
	err     error
	scratch []byte
	visited int // entries of lists and objects
}

// step is a field of an object, or the entry of a list if index is not negative.
type step struct {
	key   string
	index int
}

// Read reads a body into the message that into points to, reusing the memory that it has. The
// size is negative if it is unknown.
func Read(format Format, body io.Reader, size int64, bounds Bounds, into any) error {
	bounds.Nesting = cmp.Or(bounds.Nesting, DefaultNesting)
	r := &Reader{bounds: bounds}
	if size == 0 {
		return fault.Invalidf("the body is empty")
	}
	if size < 0 {
		data := r.readAll(body)
		if r.err != nil {
			return r.err
		}
		return Read(format, bytes.NewReader(data), int64(len(data)), bounds, into)
	}
	if format == MessagePack {
		scan := packScanners.Get().(*packScanner)
		scan.reset(body, size)
		defer func() {
			scan.reset(nil, 0)
			packScanners.Put(scan)
		}()
		r.scan = scan
	} else {
		data := grow[byte](r, nil, int(size))
		n, err := io.ReadFull(body, data)
		if !errors.Is(err, io.ErrUnexpectedEOF) { // the scanner says where
			r.check(err)
		}
		r.scan = &jsonScanner{data: data[:n]}
	}
	if r.Value(into); r.err == nil && !r.scan.atEnd() {
		r.Failf("the body goes on after the end of the message")
	}
	return r.err
}

func (r *Reader) readAll(body io.Reader) (data []byte) {
	for filled := 0; ; {
		if data = grow(r, data[:filled], 4<<10); r.err != nil {
			return nil
		}
		n, err := body.Read(data[filled:cap(data)])
		if filled += n; errors.Is(err, io.EOF) || !r.check(err) {
			return data[:filled]
		}
	}
}

// Failed reports whether reading has failed.
func (r *Reader) Failed() bool { return r.err != nil }

// Failf fails with an invalid request, at the field that is being read.
func (r *Reader) Failf(format string, args ...any) { r.check(fmt.Errorf(format, args...)) }

// check fails with err, unless it is nil, and reports whether all is well.
func (r *Reader) check(err error) bool {
	if err == nil || r.err != nil {
		return r.err == nil
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errCutOff
	}
	code := fault.Invalid
	if coded, ok := errors.AsType[*fault.Error](err); ok {
		code = coded.Code
	}
	var where strings.Builder
	for _, step := range r.path {
		if step.index >= 0 {
			where.WriteString("[" + strconv.Itoa(step.index) + "]")
		} else if step.key != "" {
			fmt.Fprintf(&where, ".%.80s", step.key)
		}
	}
	if where.Len() > 0 {
		where.WriteString(": ")
	}
	r.err = fault.New(code, "%s%w", strings.TrimPrefix(where.String(), "."), err)
	return false
}

func (r *Reader) reserve(size int) bool {
	return r.err == nil && (r.bounds.Reserve == nil || r.check(r.bounds.Reserve(int64(size))))
}

// grow returns s with n more elements, or as it was if the memory is refused.
func grow[T any](r *Reader, s []T, n int) []T {
	if n += len(s); n > cap(s) {
		var element T
		if !r.reserve((max(n, cap(s)*3/2) - cap(s)) * int(unsafe.Sizeof(element))) {
			return s
		}
	}
	return rawslice.Extend(s, n)
}

func push[T any](r *Reader, s []T, element T) []T {
	if s = grow(r, s, 1); r.err == nil {
		s[len(s)-1] = element
	}
	return s
}

// Peek returns the kind of the next value.
func (r *Reader) Peek() Kind {
	if r.err != nil {
		return None
	}
	kind, err := r.scan.peek()
	r.check(err)
	return kind
}

func (r *Reader) expect(want Kind) bool {
	if found := r.Peek(); found != want {
		r.Failf("expected %s, found %s", want, found)
	}
	return r.err == nil
}

// Null reads the next value if it is null, and reports whether it was.
func (r *Reader) Null() bool { return r.Peek() == Null && r.check(r.scan.null()) }

// Bool reads true or false.
func (r *Reader) Bool() bool {
	if !r.expect(Bool) {
		return false
	}
	value, err := r.scan.boolean()
	return r.check(err) && value
}

func (r *Reader) number() number {
	if !r.expect(Number) {
		return number{}
	}
	n, err := r.scan.number()
	r.check(err)
	return n
}

func (r *Reader) whole(low int64, high uint64) uint64 {
	bits, err := r.number().whole(low, high)
	r.check(err)
	return bits
}

// Int reads an integer.
func (r *Reader) Int() int { return int(r.whole(math.MinInt, math.MaxInt)) }

// real reads a number, or one of the strings that stand for those which JSON lacks.
func (r *Reader) real() number {
	if r.Peek() != String {
		return r.number()
	}
	return r.spelled(r.String(), "a number")
}

// spelled returns the number that JSON has a word for.
func (r *Reader) spelled(text, expected string) number {
	if text != "NaN" && text != "Infinity" && text != "-Infinity" {
		r.Failf("%.40q is not %s", text, expected)
	}
	f, _ := strconv.ParseFloat(text, 64)
	return floatNumber(f)
}

// bytes reads a string or binary data into the memory of into.
func (r *Reader) bytes(kind Kind, into []byte) []byte {
	if !r.expect(kind) {
		return into[:0]
	}
	n, err := r.scan.length(kind)
	if !r.check(err) || n > cap(into) && !r.reserve(n) {
		return into[:0]
	}
	into = rawslice.Resize(into, n)
	r.check(r.scan.content(into))
	return into
}

// String reads a string.
func (r *Reader) String() string {
	if r.scratch = r.bytes(String, r.scratch); !utf8.Valid(r.scratch) {
		r.Failf("%.40q is not UTF-8", r.scratch)
	}
	if !r.reserve(len(r.scratch)) {
		return ""
	}
	return string(r.scratch)
}

// Choice reads a string and returns its index among names.
func (r *Reader) Choice(names ...string) int {
	given := r.String()
	for i, name := range names {
		if name == given {
			return i
		}
	}
	r.Failf("%.40q is not one of %s", given, strings.Join(names, ", "))
	return 0
}

// entries calls visit at each entry of a container, with a step on the path for it to fill in.
func (r *Reader) entries(kind Kind, visit func(i int) bool) {
	if !r.expect(kind) {
		return
	}
	depth := len(r.path)
	if depth >= r.bounds.Nesting {
		r.check(fault.Bound{Name: "nesting", Value: int64(r.bounds.Nesting), Setting: "--max-nesting"}.Passed(
			"the body is nested more than %d deep; raise --max-nesting", r.bounds.Nesting))
		return
	}
	size, err := r.scan.open(kind)
	r.check(err)
	r.path = append(r.path, step{index: -1})
	for i := 0; r.err == nil; i++ {
		if r.visited++; r.visited%(1<<14) == 0 && !r.reserve(0) {
			break
		}
		if more, err := r.scan.more(kind, i, size); !r.check(err) || !more || !visit(i) {
			break
		}
	}
	r.path = r.path[:depth]
}

// Items reads a list. The loop's body must read each entry.
func (r *Reader) Items() iter.Seq[int] {
	return func(yield func(int) bool) {
		r.entries(List, func(i int) bool {
			r.path[len(r.path)-1].index = i
			if kind := r.Peek(); i >= maxEntries && kind == Object {
				r.Failf("a list may have %d objects at most", maxEntries)
			}
			return r.err == nil && yield(i)
		})
	}
}

// Fields reads an object and refuses a repeated key. The loop's body must read each value, or
// call Unknown.
func (r *Reader) Fields() iter.Seq[string] {
	return func(yield func(string) bool) {
		seen := map[string]struct{}{}
		r.entries(Object, func(i int) bool {
			last := len(r.path) - 1
			r.path[last].key = ""
			key := r.String()
			if _, repeated := seen[key]; repeated {
				r.Failf("the field %.80q is repeated", key)
			} else if i >= maxEntries {
				r.Failf("an object may have %d fields at most", maxEntries)
			}
			seen[key], r.path[last].key = struct{}{}, key
			return r.err == nil && r.check(r.scan.afterKey()) && yield(key)
		})
	}
}

// Unknown deals with the value of a field that the message does not have.
func (r *Reader) Unknown() {
	if r.bounds.Lenient {
		r.transcribe(nil)
		return
	}
	last := &r.path[len(r.path)-1]
	key := last.key
	last.key = ""
	r.Failf("unknown field %.80q", key)
}

// transcribe reads any value, and appends it to out as JSON unless out is nil.
func (r *Reader) transcribe(out *[]byte) {
	put := func(text []byte) {
		if out != nil && r.reserve(len(text)) {
			*out = append(*out, text...)
		}
	}
	separate := func(first bool) {
		if !first {
			put([]byte(","))
		}
	}
	switch r.Peek() {
	case None:
	case Null:
		r.Null()
		put([]byte("null"))
	case Bool:
		put(strconv.AppendBool(nil, r.Bool()))
	case Number:
		put(appendNumber(nil, r.number(), 64))
	case String:
		put(appendQuoted(nil, r.String()))
	case Binary:
		if r.scratch = r.bytes(Binary, r.scratch); out != nil {
			r.Failf("binary data has no form in JSON")
		}
	case List:
		put([]byte("["))
		for i := range r.Items() {
			separate(i == 0)
			r.transcribe(out)
		}
		put([]byte("]"))
	case Object:
		put([]byte("{"))
		first := true
		for key := range r.Fields() {
			separate(first)
			put(append(appendQuoted(nil, key), ':'))
			r.transcribe(out)
			first = false
		}
		put([]byte("}"))
	}
}
