package fault

import (
	"runtime"
	"runtime/debug"
)

// Reading runs a function that reads a data set's mapped files. Damaged files make it an error,
// not a crash.
func Reading(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if reason := recover(); reason != nil {
			failure, ok := reason.(runtime.Error)
			if !ok {
				panic(reason)
			}
			err = New(Corrupt, "reading the data set failed, so its files may be damaged (hopfeed verify checks them): %w", failure)
		}
	}()
	return read()
}
