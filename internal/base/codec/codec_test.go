package codec

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/x448/float16"

	"example.com/hopfeed/internal/base/rawslice"
)

// randomMatrix returns any bytes at all, under scales that a fused multiply-add would round apart.
func randomMatrix(e Encoding, rows, width int) (Form, []byte) {
	random := rand.NewChaCha8([32]byte{byte(width)})
	f := Form{Encoding: e, Width: width, Scales: make([]float32, ScaleRows*width)}
	for i := range f.Scales {
		f.Scales[i] = float32(rand.New(random).NormFloat64())
	}
	stored := make([]byte, rows*f.RowBytes())
	_, _ = random.Read(stored)
	return f, stored
}

// plainValue decodes as the package's comment says, in float64 with explicit roundings.
func plainValue(f Form, row []byte, i int) float32 {
	if !f.Encoding.Scaled() {
		return f.value(row, i)
	}
	code, steps := 0, 127
	if f.Encoding == Int8 {
		code = int(int8(row[i]))
	} else {
		code, steps = int(int8(row[i/2]<<(4-i%2*4))>>4), 7
	}
	scales := f.Scales
	if code == -1 {
		return math.Float32frombits(0x7fc00000)
	} else if code < 0 {
		scales = scales[2*f.Width:]
	}
	product := float32(float64(code&steps) * float64(scales[i]))
	return float32(float64(product) + float64(scales[f.Width+i]))
}

func TestDecodingEqualsAPlainLoop(t *testing.T) {
	const stored = 50
	r := rand.New(rand.NewPCG(1, 1))
	for _, e := range []Encoding{"", Float16, BFloat16, Int8, Int4} {
		for _, width := range []int{1, 7, 8, 9, 15, 16, 33, 100, 128, 1433} {
			f, from := randomMatrix(e, stored, width)
			wide, narrow := make([]float32, stored*width), make([]uint16, stored*width)
			for i := range wide {
				wide[i] = plainValue(f, from[i/width*f.RowBytes():], i%width)
				narrow[i] = float16.Fromfloat32(wide[i]).Bits()
			}
			check := func(name string, all []byte, gather func([]byte, []uint32, []byte, []uint64)) {
				size := len(all) / stored
				for _, bytesOut := range []int{300 * size, 9 << 20} { // the second is streamed
					got, want := make([]byte, bytesOut), make([]byte, bytesOut)
					var positions []uint32
					var indexes []uint64
					for position := 0; position < 300; position += 1 + r.IntN(2)*(position/200) {
						index := r.IntN(stored)
						positions, indexes = append(positions, uint32(position)), append(indexes, uint64(index))
						copy(want[position*size:][:size], all[index*size:])
					}
					if gather(got, positions, from, indexes); !bytes.Equal(got, want) {
						t.Errorf("%s of %q, %d wide, into %d bytes differs", name, e, width, bytesOut)
					}
				}
			}
			check("Decode", rawslice.Bytes(wide), f.Decode)
			if e == Float16 {
				check("DecodeToFloat16", from, f.DecodeToFloat16)
			} else {
				check("DecodeToFloat16", rawslice.Bytes(narrow), f.DecodeToFloat16)
			}
			check("Copy", from, func(to []byte, positions []uint32, from []byte, indexes []uint64) {
				Copy(to, positions, from, indexes, f.RowBytes())
			})
		}
	}
}

func TestDecodingPanicsBeforeLeavingItsSlices(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("no panic")
		}
	}()
	f, from := randomMatrix(Int8, 2, 16)
	f.Decode(make([]byte, 64), []uint32{0}, from, []uint64{2})
}

func roundTrip(e Encoding, values []float64, width int) []float32 {
	survey := NewSurvey(values[:len(values)/width/2*width], width)
	survey.Add(values)
	encoder, err := NewEncoder(e, survey)
	if err != nil {
		return nil
	}
	rows := len(values) / width
	stored, decoded := make([]byte, rows*encoder.RowBytes()), make([]float32, len(values))
	encoder.Encode(stored, values)
	encoder.DecodeAll(rawslice.Bytes(decoded), stored)
	return decoded
}

func TestEachColumnOfAMixedMatrixKeepsItsOwnScale(t *testing.T) {
	const rows = 4000
	r, nan := rand.New(rand.NewPCG(2, 2)), math.NaN()
	sometimes := func(oneIn int, rare, usual float64) float64 {
		if r.IntN(oneIn) == 0 {
			return rare
		}
		return usual
	}
	columns := []struct {
		name       string
		draw       func() float64
		usualBelow float64
		int8, int4 float64 // the largest error of a usual value
	}{
		{"age", func() float64 { return sometimes(20, nan, float64(18+r.IntN(73))) }, 100, 0, 2.6},
		{"income", func() float64 { return sometimes(100, 1e9*r.Float64(), 2e4+1e5*r.Float64()) }, 1.2e5, 400, 7200},
		{"balance", func() float64 { return sometimes(50, 1e7*r.NormFloat64(), r.Float64()) }, 1, 0.004, 0.072},
		{"flag", func() float64 { return sometimes(10, 1, 0) }, 1, 0, 0},
		{"flag with a sentinel", func() float64 { return sometimes(500, math.MaxFloat32, sometimes(10, 1, 0)) }, 1, 0, 0},
		{"tiny", func() float64 { return 1e-6 * r.Float64() }, 1, 2e-9, 3.6e-8},
		{"sparse", func() float64 { return sometimes(10, r.NormFloat64(), 0) }, 0, 0, 0},
		{"constant", func() float64 { return 0.1 }, 1, 0, 0},
		{"missing", func() float64 { return nan }, 0, 0, 0},
	}
	var values []float64
	for range rows {
		for _, c := range columns {
			values = append(values, float64(float32(c.draw())))
		}
	}
	for _, e := range []Encoding{Int8, Int4} {
		decoded := roundTrip(e, values, len(columns))
		for i, c := range columns {
			low, high, usual, worst := math.Inf(1), math.Inf(-1), 0.0, 0.0
			for at := i; at < len(values); at += len(columns) {
				x, got := values[at], float64(decoded[at])
				if math.IsNaN(x) != math.IsNaN(got) {
					t.Fatalf("%s: %s gives %v for %v", c.name, e, got, x)
				} else if math.IsNaN(x) {
					continue
				}
				low, high, worst = min(low, x), max(high, x), max(worst, math.Abs(got-x))
				if math.Abs(x) <= c.usualBelow {
					usual = max(usual, math.Abs(got-x))
				}
			}
			allowed, ofRange := c.int8, 1.0/250
			if e == Int4 {
				allowed, ofRange = c.int4, 1.0/11.9
			}
			if usual > allowed || worst > max(0, high-low)*ofRange {
				t.Errorf("%s as %s: usual values are off by %g (allowed: %g), and any by %g in %g to %g", c.name, e, usual, allowed, worst, low, high)
			}
		}
	}
}

func TestShortFloatsRoundToTheNearest(t *testing.T) {
	inf := math.Inf(1)
	for e, cases := range map[Encoding][][2]float64{
		Float16:  {{1 + 0x1p-11, 1}, {1 + 0x3p-11, 1 + 0x1p-9}, {65519.9999, 65504}, {-inf, -inf}, {math.NaN(), math.NaN()}},
		BFloat16: {{1 + 0x1p-8, 1}, {1 + 0x3p-8, 1 + 0x1p-6}, {math.MaxFloat32, 0x1.fep127}, {inf, inf}, {math.NaN(), math.NaN()}},
	} {
		for _, c := range cases {
			if got := roundTrip(e, c[:1], 1)[0]; fmt.Sprint(float64(got)) != fmt.Sprint(c[1]) || e.CheckValues(c[:1], 1, 0) != nil {
				t.Errorf("%s gives %v for %v, not %v", e, got, c[0], c[1])
			}
		}
	}
}

func TestAValueThatCannotBeStoredIsRefusedByRow(t *testing.T) {
	for e, x := range map[Encoding]float64{Int8: math.Inf(1), Int4: math.Inf(-1), Float16: 65520, BFloat16: 1e300} {
		if err := e.CheckValues([]float64{1, math.NaN(), 2, x}, 2, 10); err == nil || !strings.Contains(err.Error(), "row 11 ") {
			t.Errorf("%v as %s: %v", x, e, err)
		}
	}
}

func TestTheLargestValuesStayFiniteOrAreRefused(t *testing.T) {
	const most = math.MaxFloat32
	for _, e := range []Encoding{Int8, Int4} {
		for _, ends := range [][2]float64{{-most, most}, {0, most}, {-9999, most}, {-most, 0.5}, {most / 3, most}, {-1e37, 1e37}} {
			decoded := roundTrip(e, append(slices.Repeat([]float64{0, 1, 2, 3}, 10), ends[:]...), 1)
			if slices.ContainsFunc(decoded, func(x float32) bool { return x-x != 0 }) || decoded == nil && ends[1] == 1e37 {
				t.Errorf("%s gives %v for values from %g to %g", e, decoded, ends[0], ends[1])
			}
		}
	}
}

// BenchmarkGather reads a batch of the workload from a matrix that is far larger than the caches.
func BenchmarkGather(b *testing.B) {
	const stored, rows, width = 1_200_000, 472_000, 100
	positions, indexes := make([]uint32, rows), make([]uint64, rows)
	for i := range positions {
		positions[i], indexes[i] = uint32(i), rand.Uint64N(stored)
	}
	to := rawslice.Resize([]byte(nil), rows*width*4)
	for _, e := range []Encoding{"", Float16, Int8, Int4} {
		f, some := randomMatrix(e, stored/100, width)
		from := rawslice.Resize([]byte(nil), 100*len(some))
		for piece := range slices.Chunk(from, len(some)) {
			copy(piece, some)
		}
		run := func(name string, gather func([]byte, []uint32, []byte, []uint64)) {
			b.Run(string(e)+name, func(b *testing.B) {
				for b.Loop() {
					gather(to, positions, from, indexes)
				}
			})
		}
		run("-copied", func(to []byte, positions []uint32, from []byte, indexes []uint64) {
			Copy(to, positions, from, indexes, f.RowBytes())
		})
		run("-to-float32", f.Decode)
		run("-to-float16", f.DecodeToFloat16)
	}
}
