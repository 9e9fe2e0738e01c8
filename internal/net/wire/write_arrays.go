package wire

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"

	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/rawslice"
)

// MaxArrayBytes is the largest array that MessagePack can carry.
const MaxArrayBytes = math.MaxUint32

// Tensor writes an array with its dtype and shape, or null if t is absent.
func (w *Writer) Tensor(t blocks.Tensor) {
	switch {
	case t.Absent():
		w.Null()
	case w.format == MessagePack:
		w.packArray(t.DType, t.Shape, t.Data)
	default:
		w.Object()
		w.Field("dtype", t.DType.String())
		w.Field("shape", t.Shape)
		w.Key("data")
		w.spell(t, 0)
		w.End()
	}
}

// Numbers is Tensor for ids and positions, of one dimension or two: JSON has them as bare lists.
func (w *Writer) Numbers(t blocks.Tensor) {
	switch {
	case w.format == MessagePack:
		w.packArray(t.DType, t.Shape, t.Data)
	case len(t.Shape) > 1:
		w.spell(t, t.Width())
	default:
		w.spell(t, 0)
	}
}

// stack writes two lists of one length as the rows of one array.
func (w *Writer) stack(first, second []int32) {
	if w.format == MessagePack {
		w.packArray(blocks.Int32, []int{2, len(first)}, rawslice.Bytes(first), rawslice.Bytes(second))
		return
	}
	w.List(2)
	w.Value(first)
	w.Value(second)
	w.End()
}

// IDs writes integer ids as Numbers does, and text ids as a list of strings.
func (w *Writer) IDs(ids blocks.IDs) {
	if len(ids.Text) > 0 {
		w.Value(ids.Text)
	} else {
		w.Value(ids.Ints)
	}
}

// idTable writes ids in rows of a width.
func (w *Writer) idTable(ids blocks.IDs, width int) {
	rows := ids.Len() / width
	if len(ids.Text) == 0 {
		w.Numbers(blocks.TensorOf(ids.Ints, rows, width))
		return
	}
	w.List(rows)
	for row := range rows {
		w.Value(ids.Text[row*width:][:width])
	}
	w.End()
}

// packArray writes an array whose data starts at a multiple of 8 bytes. The padding takes no
// field of its own: a short string's length can be written in 0, 1, 2 or 4 extra bytes, and the
// three keys between them make up any number below 8.
func (w *Writer) packArray(dtype blocks.DType, shape []int, pieces ...[]byte) {
	size := 0
	for _, piece := range pieces {
		size += len(piece)
	}
	if w.place != nil && size > smallArray && w.packShared(dtype, shape, pieces) {
		return
	}
	w.begin()
	start := len(w.text)
	for padding := 0; ; padding = int(-w.Len() & 7) {
		w.text = append(w.text[:start], msgpcode.FixedMapLow|3)
		w.paddedKey("dtype", padding&1, msgpcode.Str8)
		_ = w.pack.EncodeString(dtype.String())
		w.paddedKey("shape", padding&2, msgpcode.Str16)
		_ = w.pack.EncodeArrayLen(len(shape))
		for _, n := range shape {
			_ = w.pack.EncodeInt(int64(n))
		}
		w.paddedKey("data", padding&4, msgpcode.Str32)
		if w.text = binary.BigEndian.AppendUint32(append(w.text, msgpcode.Bin32), uint32(size)); w.Len()&7 == 0 {
			break
		}
	}
	for _, piece := range pieces {
		if len(piece) <= smallArray {
			w.text = append(w.text, piece...)
		} else {
			w.postpone(pendingArray{tensor: blocks.Tensor{Data: piece}})
		}
	}
}

// Share has place offered each large array of a MessagePack message, to put in memory that the
// reader shares. An array that fits there is written with its offset in place of its data.
func (w *Writer) Share(place func(pieces ...[]byte) (offset int, fits bool)) { w.place = place }

func (w *Writer) packShared(dtype blocks.DType, shape []int, pieces [][]byte) bool {
	offset, fits := w.place(slices.Clone(pieces)...) // the copy keeps the callers' lists off the heap
	if fits {
		w.begin()
		_ = w.pack.EncodeMapLen(3) // in one byte, as packArray's, which Pulled relies on
		_ = w.pack.EncodeMulti("dtype", dtype.String(), "shape", slices.Clone(shape), "offset", offset)
	}
	return fits
}

func (w *Writer) paddedKey(key string, padding int, code byte) {
	if padding == 0 {
		_ = w.pack.EncodeString(key)
		return
	}
	w.text = append(append(w.text, code), make([]byte, padding-1)...)
	w.text = append(append(w.text, byte(len(key))), key...)
}

func (w *Writer) postpone(array pendingArray) {
	array.at = len(w.text)
	w.pending, w.waiting = append(w.pending, array), w.waiting+int64(len(array.tensor.Data))
}

// spell writes the elements of t as a JSON list; of lists, if width is not 0.
func (w *Writer) spell(t blocks.Tensor, width int) {
	w.List(0)
	if array := (pendingArray{tensor: t, width: width}); len(t.Data) > smallArray {
		w.postpone(array)
	} else {
		w.text = array.appendJSON(w.text, 0, len(t.Data)/t.DType.Size())
	}
	w.End()
}

func (a *pendingArray) appendJSON(out []byte, low, high int) []byte {
	precision := 64
	if a.tensor.DType != blocks.Float64 {
		precision = 32
	}
	for i := low; i < high; i++ {
		if i > 0 {
			out = append(out, ',')
		}
		if a.width > 0 && i%a.width == 0 {
			out = append(out, '[')
		}
		if n := elementOf(a.tensor, i); a.tensor.DType == blocks.Bool {
			out = strconv.AppendBool(out, n.bits != 0)
		} else {
			out = appendNumber(out, n, precision)
		}
		if a.width > 0 && (i+1)%a.width == 0 {
			out = append(out, ']')
		}
	}
	return out
}
