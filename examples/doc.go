// Package examples holds the tests that run the example programs. README.md lists those.
package examples
