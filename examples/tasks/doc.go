// Package tasks has no code of its own. Its examples are the Go of the pages in docs/tasks, run on
// two graphs small enough to check by eye.
package tasks
