package npy

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"example.com/hopfeed/blocks"
)

// Write saves a tensor.
func Write(path string, t blocks.Tensor) error {
	if err := t.Check(); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	w, err := Create(path, t.DType, t.Shape[1:]...)
	if err != nil {
		return err
	}
	defer w.Discard()
	if _, err := w.Write(t.Data); err != nil {
		return err
	}
	w.rows = int64(t.Rows()) // which rows of no bytes would not tell
	return w.Close()
}

// Writer writes an array row by row, so that it can be larger than memory. The file appears
// only when Close succeeds.
type Writer struct {
	path     string
	file     *os.File
	dtype    blocks.DType
	rowShape []int
	rowBytes int64
	start    int64

	mu   sync.Mutex
	rows int64
}

// Create starts an array whose rows have the given shape. Defer a call of Discard.
func Create(path string, dtype blocks.DType, rowShape ...int) (*Writer, error) {
	if dtype.Size() == 0 {
		return nil, fmt.Errorf("%s: an array needs a dtype", path)
	}
	file, err := os.Create(path + ".partial")
	if err != nil {
		return nil, err
	}
	row := blocks.Tensor{DType: dtype, Shape: append([]int{1}, rowShape...)}
	return &Writer{
		path: path, file: file, dtype: dtype, rowShape: slices.Clone(rowShape),
		rowBytes: int64(row.RowBytes()), start: int64(len(Header(dtype, 0, rowShape))),
	}, nil
}

// Write adds whole rows after the last one.
func (w *Writer) Write(rows []byte) (int, error) {
	if err := w.WriteRows(w.rows, rows); err != nil {
		return 0, err
	}
	return len(rows), nil
}

// WriteRows writes whole rows from row first on. Calls may come in any order and at once; rows
// that are skipped hold zeros.
func (w *Writer) WriteRows(first int64, rows []byte) error {
	if len(rows) == 0 {
		return nil
	}
	if first < 0 || w.rowBytes == 0 || int64(len(rows))%w.rowBytes != 0 {
		return fmt.Errorf("%s: cannot write %d bytes at row %d, with %d bytes a row", w.path, len(rows), first, w.rowBytes)
	}
	w.mu.Lock()
	w.rows = max(w.rows, first+int64(len(rows))/w.rowBytes)
	w.mu.Unlock()
	_, err := w.file.WriteAt(rows, w.start+first*w.rowBytes)
	return err
}

// Close finishes the file and gives it its name.
func (w *Writer) Close() error {
	defer w.Discard()
	_, err := w.file.WriteAt(Header(w.dtype, w.rows, w.rowShape), 0)
	if err := errors.Join(err, w.file.Close()); err != nil {
		return err
	}
	return os.Rename(w.file.Name(), w.path)
}

// Discard deletes an unfinished file. After Close it does nothing.
func (w *Writer) Discard() {
	_ = w.file.Close()
	_ = os.Remove(w.file.Name())
}
