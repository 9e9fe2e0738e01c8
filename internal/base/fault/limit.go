package fault

import (
	"errors"
	"strings"
)

// Bound is a limit that a request has passed. It is the "limit" of an HTTP error body.
type Bound struct {
	Name    string `json:"name"`              // what is counted, such as "edges"
	Value   int64  `json:"value"`             // the most that is allowed
	Setting string `json:"setting,omitempty"` // the flag that raises it; empty if none does
	Server  string `json:"server,omitempty"`  // whose limit it is, if the error came from another process
}

// Passed returns an error of the kind Limit about b, formatted as by [New].
func (b Bound) Passed(format string, args ...any) error { return b.As(Limit, format, args...) }

// As is Passed for another kind of error, such as Overloaded for a limit that others have used up.
func (b Bound) As(code Code, format string, args ...any) error {
	err := newError(code, format, args...)
	err.Bound = &b
	return err
}

// Exceeded returns the error for a request that needs more of something, such as "edges", than
// the limit of that name allows.
func Exceeded(what string, limit int64) error {
	return Bound{Name: what, Value: limit, Setting: "--max-" + what}.Passed(
		"the request needs more than %d %s; ask for less, or raise --max-%s (Limits.%s in Go)",
		limit, what, what, strings.ToUpper(what[:1])+what[1:])
}

// BoundOf returns the limit that err is about, or the zero Bound if there is none.
func BoundOf(err error) Bound {
	if coded, ok := errors.AsType[*Error](err); ok && coded.Bound != nil {
		return *coded.Bound
	}
	return Bound{}
}
