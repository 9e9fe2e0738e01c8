// Package fault gives errors a code that survives the trip over HTTP.
package fault

import (
	"errors"
	"fmt"
	"strings"
)

// Code says what kind of thing went wrong. It is the "code" of an HTTP error body.
type Code string

// The kinds of error.
const (
	Invalid      Code = "invalid_request" // the request is wrong, whoever answers it
	NotFound     Code = "not_found"       // no such route or table
	Conflict     Code = "conflict"        // the request contradicts what the server holds
	Mismatch     Code = "data_set_mismatch"
	Limit        Code = "limit_exceeded" // the message names the setting that raises it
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
	cause   error
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the error that caused this one, if any.
func (e *Error) Unwrap() error { return e.cause }

// New formats an error as fmt.Errorf does, %w included.
func New(code Code, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: err.Error(), cause: errors.Unwrap(err)}
}

// Invalidf is New with the commonest code.
func Invalidf(format string, args ...any) error { return New(Invalid, format, args...) }

// CodeOf returns the code of err, or Internal if it has none.
func CodeOf(err error) Code {
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded.Code
	}
	return Internal
}

// Exceeded returns the error for a request that needs more of something, such as "edges", than
// the limit of that name allows.
func Exceeded(what string, limit int64) error {
	return New(Limit, "the request needs more than %d %s; ask for less, or raise --max-%s (Limits.%s in Go)",
		limit, what, what, strings.ToUpper(what[:1])+what[1:])
}
