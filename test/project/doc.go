// Package project tests the project as a whole: its layers, its docs and its promises.
package project
