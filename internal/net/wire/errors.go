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
		Code    fault.Code   `json:"code"`
		Message string       `json:"message"`
		Limit   *fault.Bound `json:"limit,omitempty"`
	} `json:"error" wire:"required"`
}

// FailureOf returns the body and the status that report err.
func FailureOf(err error) (failure *Failure, status int) {
	failure = new(Failure)
	failure.Error.Code, failure.Error.Message = fault.CodeOf(err), err.Error()
	if bound := fault.BoundOf(err); bound.Name != "" {
		failure.Error.Limit = &bound
	}
	if status = statuses[failure.Error.Code]; status == 0 {
		status = fasthttp.StatusInternalServerError
	}
	return failure, status
}

// Err returns the error that f reports.
func (f *Failure) Err() error {
	return &fault.Error{Code: f.Error.Code, Message: f.Error.Message, Bound: f.Error.Limit}
}

var statuses = map[fault.Code]int{
	fault.Invalid:      fasthttp.StatusBadRequest,
	fault.Unauthorized: fasthttp.StatusUnauthorized,
	fault.Forbidden:    fasthttp.StatusForbidden,
	fault.NotFound:     fasthttp.StatusNotFound,
	MethodNotAllowed:   fasthttp.StatusMethodNotAllowed,
	fault.Conflict:     fasthttp.StatusConflict,
	fault.Mismatch:     fasthttp.StatusConflict,
	fault.Gone:         fasthttp.StatusGone,
	fault.Limit:        fasthttp.StatusRequestEntityTooLarge,
	fault.DiskFull:     fasthttp.StatusInsufficientStorage,
	fault.Overloaded:   fasthttp.StatusServiceUnavailable,
	fault.Unavailable:  fasthttp.StatusServiceUnavailable,
}
