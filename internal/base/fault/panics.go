package fault

import (
	"runtime"
	"runtime/debug"
	"sync"
	"unsafe"
)

// mappings holds the path of each *mapping of a file. Like addresses, it belongs to the process.
var mappings sync.Map

type mapping struct{ start, size uintptr }

// Mapped notes that data maps the file at path, so that a memory fault in it names the file. Call
// forget before unmapping it.
func Mapped(path string, data []byte) (forget func()) {
	m := &mapping{uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data))}
	mappings.Store(m, path)
	return func() { mappings.Delete(m) }
}

// Recovered returns the error for what recover returned, and is called from the deferred function.
// A memory fault in a mapped file is Corrupt. Any other panic is Internal, and keeps its stack.
func Recovered(reason any) (err error) {
	if memory, ok := reason.(interface{ Addr() uintptr }); ok {
		mappings.Range(func(key, path any) bool {
			if m := key.(*mapping); memory.Addr()-m.start < m.size {
				err = Truncated(path.(string))
			}
			return err == nil
		})
	}
	if err == nil {
		crash := newError(Internal, "hopfeed panicked: %v; if hopfeed verify accepts the data set, please report this as a bug", reason)
		crash.Stack, err = debug.Stack(), crash
	}
	return err
}

// Truncated returns the error for a mapped file whose bytes can no longer be read.
func Truncated(path string) error {
	return New(Corrupt, "%s was truncated or became unreadable while in use, so the data set is damaged; "+
		"restore it, and replace a data set by renaming its folder, never by writing over its files", path)
}

// Reading runs a function that reads mapped files. A memory fault or another run-time error
// becomes an error, as in [Recovered]; a panic that the program raised itself goes on.
func Reading(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if reason := recover(); reason != nil {
			if _, ok := reason.(runtime.Error); !ok {
				panic(reason)
			}
			err = Recovered(reason)
		}
	}()
	return read()
}

// Guard is Reading that turns every panic into an error.
func Guard(run func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if reason := recover(); reason != nil {
			err = Recovered(reason)
		}
	}()
	return run()
}
