package main

import (
	"context"

	"example.com/hopfeed/source"
)

func (c *command) open(context.Context) (*source.Source, error) {
	return source.Open(c.DataSet, source.Options{})
}
