package sage

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"

	"example.com/hopfeed/blocks"
)

// Matrix holds its elements row after row.
type Matrix struct {
	Rows, Cols int
	Data       []float32
}

// Zeros returns a new matrix.
func Zeros(rows, cols int) Matrix { return Matrix{rows, cols, make([]float32, rows*cols)} }

// MatrixOf shares the memory of a float32 tensor, and converts any other.
func MatrixOf(t blocks.Tensor) Matrix { return Matrix{t.Rows(), t.Width(), t.Float32s()} }

// Tensor shares the matrix's memory.
func (m Matrix) Tensor() blocks.Tensor { return blocks.TensorOf(m.Data, m.Rows, m.Cols) }

// Row shares the matrix's memory.
func (m Matrix) Row(i int) []float32 { return m.Data[i*m.Cols:][:m.Cols] }

func (m Matrix) top(rows int) Matrix { return Matrix{rows, m.Cols, m.Data[:rows*m.Cols]} }

func (m Matrix) general() blas32.General {
	return blas32.General{Rows: m.Rows, Cols: m.Cols, Stride: m.Cols, Data: m.Data}
}

// addProduct adds a·b to sum, with either factor transposed.
func addProduct(sum Matrix, turnA blas.Transpose, a Matrix, turnB blas.Transpose, b Matrix) {
	blas32.Gemm(turnA, turnB, 1, a.general(), b.general(), 1, sum.general())
}

func addScaled(sum []float32, factor float32, x []float32) {
	blas32.Implementation().Saxpy(len(x), factor, x, 1, sum, 1)
}

func dot(x, y []float32) float32 { return blas32.Implementation().Sdot(len(x), x, 1, y, 1) }
