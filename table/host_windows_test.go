package table

import (
	"errors"
	"testing"
	"time"

	"golang.org/x/sys/windows"
)

func TestOpeningOutwaitsARename(t *testing.T) {
	h := newTestHost(t, 4)
	path := filePath(h.dir, h.current.Load().number)
	if err := h.Close(); err != nil {
		t.Fatal(err)
	}
	// A rename holds the file with this access.
	const shareAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	held, err := windows.CreateFile(windows.StringToUTF16Ptr(path), windows.DELETE, shareAll, nil, windows.OPEN_EXISTING, 0, 0)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := OpenHost("h"); !errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
		t.Errorf("a file that stays held gives %v", err)
	}
	time.AfterFunc(20*time.Millisecond, func() { _ = windows.CloseHandle(held) })
	again, err := OpenHost("h")
	if err != nil {
		t.Fatal(err)
	}
	_ = again.Close()
}
