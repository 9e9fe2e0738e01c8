package journal

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestANewerFormatIsToldFromAnotherFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "table")
	if err := Write(path, func(emit Emit) error { return emit([]byte("row")) }, nil); err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for digit, want := range map[byte]string{'2': "format 2 and this hopfeed reads up to 1", '0': "not a table file", 'x': "not a table file"} {
		data[len(magic)-1] = digit
		if _, _, err := Parse(data, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%c: got %v, want %q", digit, err, want)
		}
	}
}
