package source

import (
	"errors"

	"example.com/hopfeed/internal/base/fault"
)

// ErrClosed is returned by any call after Close.
var ErrClosed = errors.New("the source is closed")

// Code says what kind of thing went wrong. It is the "code" of an HTTP error.
type Code string

// The kinds of error. A later version may add more.
const (
	CodeInvalid      = Code(fault.Invalid)      // the request is wrong, whoever answers it
	CodeNotFound     = Code(fault.NotFound)     // no such table
	CodeConflict     = Code(fault.Conflict)     // the request contradicts a table or its step
	CodeMismatch     = Code(fault.Mismatch)     // a server or a file belongs to another data set
	CodeVersionGone  = Code(fault.Gone)         // that version of a live graph has expired
	CodeLimit        = Code(fault.Limit)        // [LimitOf] says which
	CodeDiskFull     = Code(fault.DiskFull)     // a write found no room
	CodeUnauthorized = Code(fault.Unauthorized) // the token is missing or unknown
	CodeForbidden    = Code(fault.Forbidden)    // the token, or the server, does not allow it
	CodeOverloaded   = Code(fault.Overloaded)   // worth another try, later
	CodeUnavailable  = Code(fault.Unavailable)  // no server answers for a part
	CodeSampler      = Code(fault.Sampler)      // a custom sampler returned an error, or panicked
	CodeCorrupt      = Code(fault.Corrupt)      // stored or received data is damaged
	CodeInternal     = Code(fault.Internal)     // anything else, such as ErrClosed or a failure to open a file
)

// CodeOf returns the kind of an error from any of hopfeed's packages, however it has been wrapped;
// or "" for nil. An error that a context caused also matches that context's, under [errors.Is].
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	return Code(fault.CodeOf(err))
}

// Limit is a limit that a call has passed.
type Limit struct {
	Name    string // what is counted, such as "edges"
	Value   int64  // the most that is allowed
	Setting string // the flag of hopfeed serve that raises it; empty if none does
	Server  string // the URL of the server whose limit it is; empty for this process
}

// LimitOf returns the limit that an error is about: always for [CodeLimit], and often for [CodeOverloaded].
func LimitOf(err error) (limit Limit, ok bool) {
	limit = Limit(fault.BoundOf(err))
	return limit, limit.Name != ""
}
