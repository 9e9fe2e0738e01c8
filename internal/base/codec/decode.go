package codec

import (
	"encoding/binary"
	"math"
	"slices"
	"sync"

	"github.com/x448/float16"

	"example.com/hopfeed/internal/base/prefetch"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/base/rowcopy"
)

const (
	// verbatim is the encoding of rows whose bytes are only copied.
	verbatim Encoding = "verbatim"
	// stageBytes of rows are decoded into the first level of cache, and written out from there.
	stageBytes = 3 << 10
	// The stored rows that are on their way from memory meanwhile are bounded in bytes and in number.
	aheadBytes, aheadRows = 4 << 10, 16
	// burstRows have their first lines prefetched back to back, so that the CPU walks the page tables
	// for many at once. Between two rows of a kernel, each walk would stall it.
	burstRows = 128
	// directBytes bound one call of a kernel that needs no stage, since assembly cannot be preempted.
	directBytes = 256 << 10
	quietNaN    = 0x7fc00000
)

var stages = sync.Pool{New: func() any { return new([]byte) }}

// Decode writes row indexes[i] of from as row positions[i] of to, in float32. It panics on a row
// out of range.
func (f Form) Decode(to []byte, positions []uint32, from []byte, indexes []uint64) {
	f.gather(to, positions, from, indexes, 4)
}

// DecodeAll is Decode for all the rows of from, in order.
func (f Form) DecodeAll(to, from []byte) {
	var positions [512]uint32
	var indexes [len(positions)]uint64
	for i := range positions {
		positions[i], indexes[i] = uint32(i), uint64(i)
	}
	for piece := range slices.Chunk(from, len(indexes)*f.RowBytes()) {
		rows := len(piece) / f.RowBytes()
		f.Decode(to[:rows*4*f.Width], positions[:rows], piece, indexes[:rows])
		to = to[rows*4*f.Width:]
	}
}

// DecodeToFloat16 is Decode that rounds each value to the nearest float16.
func (f Form) DecodeToFloat16(to []byte, positions []uint32, from []byte, indexes []uint64) {
	if f.Encoding == Float16 {
		Copy(to, positions, from, indexes, f.RowBytes())
	} else {
		f.gather(to, positions, from, indexes, 2)
	}
}

// Copy is rowcopy.Copy, and faster for the odd sizes that encoded rows have.
func Copy(to []byte, positions []uint32, from []byte, indexes []uint64, rowBytes int) {
	if f := (Form{Encoding: verbatim, Width: rowBytes}); streams(to) && (rowBytes%16 != 0 || rowBytes < 128) && hasVectors(&f) {
		f.gather(to, positions, from, indexes, 1)
	} else {
		rowcopy.Copy(to, positions, from, indexes, rowBytes)
	}
}

// group is some rows for a kernel to decode, one after another. Assembly reads its fields.
type group struct {
	to, from *byte
	scales   *float32
	indexes  []uint64 // of the group's rows, and of all that follow
	count    int
	ahead    int // rows to prefetch
	values   int // to decode in each row; even for int4
	width    int
	rowBytes int // in from
	// size is that of a value in to: 4 for float32, 2 for float16. On amd64 it may be 0: float32 then
	// goes past the cache, straight to the positions in to.
	size      int
	positions *uint32
}

// gather decodes to values of the given size.
func (f *Form) gather(to []byte, positions []uint32, from []byte, indexes []uint64, size int) {
	if len(indexes) == 0 {
		return
	}
	fromBytes, toBytes := f.RowBytes(), f.Width*size
	_, _ = to[(int(slices.Max(positions[:len(indexes)]))+1)*toBytes-1], from[(slices.Max(indexes)+1)*uint64(fromBytes)-1]
	rows := 1
	for rows*toBytes%16 != 0 && rows*toBytes < stageBytes || 2*rows*toBytes <= stageBytes+stageBytes/2 {
		rows *= 2 // a stage is a whole number of vectors, unless the rows are very wide
	}
	pooled := stages.Get().(*[]byte)
	defer stages.Put(pooled)
	*pooled = rawslice.Resize(*pooled, rows*toBytes)
	stage := *pooled

	g := group{to: &stage[0], from: &from[0], ahead: max(1, min(aheadRows, aheadBytes/fromBytes)), width: f.Width, rowBytes: fromBytes, size: size}
	if hasVectors(f) {
		if g.values = f.Width; f.Encoding == Int4 {
			g.values &^= 1
		}
	}
	if f.Encoding.Scaled() {
		g.scales = &f.Scales[:ScaleRows*f.Width][0]
	}
	if g.values > 0 && size == 4 && f.Width%4 == 0 && f.Width >= 32 && streams(to) && rawslice.Address(to)%16 == 0 {
		g.to, g.size, rows = &to[0], 0, min(burstRows, 1+directBytes/toBytes)
	}
	unfetched := indexes
	for g.indexes = indexes; len(g.indexes) > 0; g.indexes, positions = g.indexes[g.count:], positions[g.count:] {
		if len(g.indexes)-len(unfetched) < rows+aheadRows && f.Encoding != verbatim {
			burst := unfetched[:min(len(unfetched), rows+burstRows)]
			prefetch.At64(from, fromBytes, burst)
			unfetched = unfetched[len(burst):]
		}
		if g.count, g.positions = min(rows, len(g.indexes)), &positions[0]; g.values > 0 {
			decodeVectors(f.Encoding, &g)
		}
		if g.size == 0 {
			continue
		}
		for i := 0; g.values < f.Width && i < g.count; i++ {
			f.decodeRow(stage[i*toBytes:][:toBytes], from[g.indexes[i]*uint64(fromBytes):][:fromBytes], g.values)
		}
		for first, end := 0, 0; first < g.count; first = end {
			for end = first + 1; end < g.count && positions[end] == positions[end-1]+1; {
				end++
			}
			write(to, int(positions[first])*toBytes, stage[first*toBytes:end*toBytes])
		}
	}
	endWrites()
}

// decodeRow is the portable twin of the kernels. It decodes a row from value first on.
func (f *Form) decodeRow(to, from []byte, first int) {
	for i := first; i < f.Width; i++ {
		if value := f.value(from, i); len(to) == 2*f.Width {
			binary.LittleEndian.PutUint16(to[2*i:], float16.Fromfloat32(value).Bits())
		} else {
			binary.LittleEndian.PutUint32(to[4*i:], math.Float32bits(value))
		}
	}
}

func (f *Form) value(row []byte, i int) float32 {
	switch f.Encoding {
	case Float16:
		return float16.Frombits(binary.LittleEndian.Uint16(row[2*i:])).Float32()
	case BFloat16:
		return math.Float32frombits(uint32(binary.LittleEndian.Uint16(row[2*i:])) << 16)
	case Int8:
		return f.scale(int(row[i]), 128, i)
	case Int4:
		return f.scale(int(row[i/2]>>(i%2*4)&15), 8, i)
	}
	return math.Float32frombits(binary.LittleEndian.Uint32(row[4*i:]))
}

func (f *Form) scale(code, signBit, i int) float32 {
	if code == 2*signBit-1 {
		return math.Float32frombits(quietNaN)
	}
	i += code / signBit * 2 * f.Width
	// The conversion rounds the product, and so forbids a fused multiply-add.
	return float32(float32(code%signBit)*f.Scales[i]) + f.Scales[i+f.Width]
}
