package npy

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/rawslice"
)

// The tests of package ingest read arrays that NumPy itself wrote.

func TestRowsInAnyOrder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.npy")
	w, err := Create(path, blocks.Int16, 2)
	if err != nil {
		t.Fatal(err)
	}
	defer w.Discard()
	if w.WriteRows(2, rawslice.Bytes([]int16{5, 6})) != nil || w.WriteRows(0, rawslice.Bytes([]int16{1, 2})) != nil || w.WriteRows(0, []byte{1}) == nil {
		t.Fatal("whole rows must be taken, and half a row refused")
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("the file shows before Close")
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	got, err := Read(path)
	if want := blocks.TensorOf([]int16{1, 2, 0, 0, 5, 6}, 3, 2); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestHeaderThatClaimsTooMuch(t *testing.T) {
	for _, rows := range []int64{3, 1 << 40, 1 << 62} {
		data := append(Header(blocks.Int64, rows, nil), make([]byte, 16)...)
		if _, err := Open(bytes.NewReader(data), int64(len(data))); err == nil || !strings.Contains(err.Error(), "shape") {
			t.Errorf("%d rows in 16 bytes: %v", rows, err)
		}
	}
}

// FuzzArray checks that any piece of an array equals that piece of the whole.
func FuzzArray(f *testing.F) {
	for _, descr := range []string{"'<i2'", "'>c8'", "'<f16'", "'<U2'", "'<M8[ns]'", "[('a', 'i4')]"} {
		f.Add("{'descr': "+descr+", 'fortran_order': True, 'shape': (2, 3, 2), }", uint8(3), uint8(17))
	}
	f.Fuzz(func(t *testing.T, header string, from, size uint8) {
		data := append([]byte(Magic+"\x01\x00"), byte(len(header)), 0)
		data = append(data, header...)
		for i := range 256 {
			data = append(data, byte(i))
		}
		a, err := Open(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			return
		}
		whole, piece := make([]byte, a.Len()*int64(a.ElementSize())), make([]byte, size)
		if _, err := a.ReadAt(whole, 0); err != nil {
			return
		}
		_, err = a.ReadAt(piece, int64(from))
		if fits := int(from)+int(size) <= len(whole); fits != (err == nil) || fits && !bytes.Equal(piece, whole[from:][:size]) {
			t.Errorf("%d bytes from %d are %v, %v, of %v", size, from, piece, err, whole)
		}
	})
}
