// Package compiled holds a request with its names, defaults and limits resolved against a graph.
package compiled

import "example.com/hopfeed/internal/base/workers"

// Call is what a loader or a server adds to a request. The zero value suits any other caller.
type Call struct {
	Task *workers.Task
	// MaxEdges, unless 0, fails an expansion before it draws more edges than its caller has
	// reserved memory for.
	MaxEdges int
	// Allocate, if set, gives the memory that rows are gathered into; or nil for the batch's own.
	Allocate func(bytes int) []byte
}
