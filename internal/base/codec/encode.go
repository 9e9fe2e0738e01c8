package codec

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/x448/float16"
)

// Encoder encodes the rows of one matrix. It is safe for concurrent use, and gives the same bytes
// on every CPU.
type Encoder struct {
	Form
	quantizers []quantizer
}

// NewEncoder returns an encoder for the matrix that a survey has seen.
func NewEncoder(encoding Encoding, survey Survey) (*Encoder, error) {
	width := len(survey)
	e := &Encoder{Form: Form{Encoding: encoding, Width: width}}
	if encoding.Scaled() {
		e.Scales, e.quantizers = make([]float32, ScaleRows*width), make([]quantizer, width)
		signBit := encoding.signBit()
		for i := range survey {
			q := survey[i].quantizer(signBit)
			e.quantizers[i] = q
			e.Scales[i], e.Scales[width+i], e.Scales[2*width+i], e.Scales[3*width+i] = q.first.step, q.first.start, q.second.step, q.second.start
			for _, last := range [...]int{signBit - 1, 2*signBit - 2} { // of each grid
				if x := e.scale(last, signBit, i); x-x != 0 {
					return nil, fmt.Errorf("the values at place %d reach the limits of float32, which %s cannot store; replace the largest with NaN", i, encoding)
				}
			}
		}
	}
	return e, nil
}

// EncoderOf returns the encoder that a stored matrix was made with, for more rows.
func EncoderOf(form Form) *Encoder {
	e, signBit := &Encoder{Form: form}, form.Encoding.signBit()
	for i := 0; form.Encoding.Scaled() && i < form.Width; i++ {
		gridAt := func(row, steps int) grid {
			g := grid{step: form.Scales[row*form.Width+i], start: form.Scales[(row+1)*form.Width+i], last: float64(steps)}
			if g.step > 0 {
				g.perStep = 1 / float64(g.step)
			}
			return g
		}
		if second := gridAt(2, signBit-2); math.Signbit(float64(second.step)) {
			e.quantizers = append(e.quantizers, quantizer{first: gridAt(0, 2*signBit-2)})
		} else {
			e.quantizers = append(e.quantizers, quantizer{gridAt(0, signBit-1), second, true})
		}
	}
	return e
}

// Reaches reports whether a value at some place of a row lies within a step of a code.
func (e *Encoder) Reaches(x float64, place int) bool {
	if e.quantizers == nil {
		return true
	}
	near := func(g *grid) bool { return !(g.distance(x) > float64(g.step)+math.Abs(x)*0x1p-22) }
	q := &e.quantizers[place]
	return near(&q.first) || q.hasOutliers && near(&q.second)
}

// CheckValues returns an error for the first value that an encoding cannot hold. The rows are
// numbered from firstRow.
func (e Encoding) CheckValues(rows []float64, width int, firstRow int64) error {
	largest := float64(math.MaxFloat32)
	if e == Float16 {
		largest = math.Nextafter(65520, 0) // rounds to 65504
	}
	for i, x := range rows {
		if !(math.Abs(x) > largest) || math.IsInf(x, 0) && !e.Scaled() {
			continue
		}
		remedy := "replace it with NaN or a smaller number"
		if math.Abs(x) <= math.MaxFloat32 {
			remedy = "use bfloat16 or int8"
		}
		return fmt.Errorf("row %d holds %g at place %d, which %s cannot store; %s", firstRow+int64(i/width), x, i%width, e, remedy)
	}
	return nil
}

// Encode fills stored with rows that CheckValues has accepted.
func (e *Encoder) Encode(stored []byte, rows []float64) {
	for row := range slices.Chunk(rows, e.Width) {
		switch e.Encoding {
		case Int8:
			for i, x := range row {
				stored[i] = byte(e.quantizers[i].code(x, 128))
			}
		case Int4:
			clear(stored[:e.RowBytes()])
			for i, x := range row {
				stored[i/2] |= byte(e.quantizers[i].code(x, 8)) << (i % 2 * 4)
			}
		default:
			for i, x := range row {
				binary.LittleEndian.PutUint16(stored[2*i:], e.shorten(float32(x)))
			}
		}
		stored = stored[e.RowBytes():]
	}
}

// shorten rounds to the nearest float16 or bfloat16, and ties to even. What is finite stays so.
func (e *Encoder) shorten(x float32) uint16 {
	const bfloatInfinity = 0x7f80
	bits := math.Float32bits(x)
	if x != x {
		bits = quietNaN
	}
	if e.Encoding == Float16 {
		short := float16.Fromfloat32(math.Float32frombits(bits))
		if short.IsInf(0) && x-x == 0 {
			short--
		}
		return short.Bits()
	}
	short := uint16((bits + 0x7fff + bits>>16&1) >> 16)
	if short&0x7fff == bfloatInfinity && x-x == 0 {
		short--
	}
	return short
}
