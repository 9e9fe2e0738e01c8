package wire

import (
	"github.com/valyala/fasthttp"

	"example.com/hopfeed/internal/base/fault"
)

// MethodNotAllowed is the code for a route that exists under another method.
const MethodNotAllowed fault.Code = "method_not_allowed"

// Failure is the body of every reply that is an error.
type Failure struct {
	Error struct {
		Code    fault.Code `json:"code"`
		Message string     `json:"message"`
	} `json:"error" wire:"required"`
}

// FailureOf returns the body and the status that report err.
func FailureOf(err error) (failure *Failure, status int) {
	failure = new(Failure)
	failure.Error.Code, failure.Error.Message = fault.CodeOf(err), err.Error()
	if status = statuses[failure.Error.Code]; status == 0 {
		status = fasthttp.StatusInternalServerError
	}
	return failure, status
}

// Err returns the error that f reports.
func (f *Failure) Err() error { return fault.New(f.Error.Code, "%s", f.Error.Message) }

var statuses = map[fault.Code]int{
	fault.Invalid:      fasthttp.StatusBadRequest,
	fault.Unauthorized: fasthttp.StatusUnauthorized,
	fault.Forbidden:    fasthttp.StatusForbidden,
	fault.NotFound:     fasthttp.StatusNotFound,
	MethodNotAllowed:   fasthttp.StatusMethodNotAllowed,
	fault.Conflict:     fasthttp.StatusConflict,
	fault.Mismatch:     fasthttp.StatusConflict,
	fault.Limit:        fasthttp.StatusRequestEntityTooLarge,
	fault.Overloaded:   fasthttp.StatusServiceUnavailable,
	fault.Unavailable:  fasthttp.StatusServiceUnavailable,
}
