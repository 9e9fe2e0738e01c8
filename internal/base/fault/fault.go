// Package fault is hopfeed's one error: a kind, a message and, for a limit, which one. All three
// survive the trip over HTTP.
package fault

import (
	"errors"
	"fmt"
	"runtime"
	"syscall"
)

// Code says what kind of thing went wrong. It is the "code" of an HTTP error body.
type Code string

// The kinds of error.
const (
	Invalid      Code = "invalid_request" // the request is wrong, whoever answers it
	NotFound     Code = "not_found"       // no such route or table
	Conflict     Code = "conflict"        // the request contradicts what the server holds
	Mismatch     Code = "data_set_mismatch"
	Gone         Code = "version_gone"   // that version of the graph has expired
	Limit        Code = "limit_exceeded" // a Bound says which
	DiskFull     Code = "disk_full"
	Unauthorized Code = "unauthorized"
	Forbidden    Code = "forbidden"
	Overloaded   Code = "overloaded"  // worth another try, later
	Unavailable  Code = "unavailable" // no server answers for a part
	Sampler      Code = "sampler_failed"
	Corrupt      Code = "corrupt_data"
	Internal     Code = "internal"
)

// Error is an error with a code.
type Error struct {
	Code    Code
	Message string
	Bound   *Bound // always with the code Limit, and with others if a limit was the cause
	Stack   []byte // of a panic; for a log, never for a client
	cause   error
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the error that caused this one, if any.
func (e *Error) Unwrap() error { return e.cause }

// New formats an error as fmt.Errorf does, %w included. It keeps the limit of an error that it wraps.
func New(code Code, format string, args ...any) error { return newError(code, format, args...) }

func newError(code Code, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	made := &Error{Code: code, Message: err.Error(), cause: errors.Unwrap(err)}
	if wrapped, ok := errors.AsType[*Error](err); ok && wrapped.Code == code {
		made.Bound, made.Stack = wrapped.Bound, wrapped.Stack
	}
	return made
}

// Invalidf is New with the commonest code.
func Invalidf(format string, args ...any) error { return New(Invalid, format, args...) }

// CodeOf returns the code of err. One that has none is DiskFull if the system found no room for a
// write, and else Internal.
func CodeOf(err error) Code {
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded.Code
	}
	const windowsDiskFull = 112
	if errno, _ := errors.AsType[syscall.Errno](err); errno == syscall.ENOSPC || errno == syscall.EDQUOT || errno == syscall.EFBIG ||
		runtime.GOOS == "windows" && errno == windowsDiskFull {
		return DiskFull
	}
	return Internal
}
