// Command customsampler runs an epoch with a sampler of its own, in any of three ways. All print
// the same line, since all give the same batches.
//
//	hopfeed generate toy --weights
//	customsampler toy                                 # in process
//	customsampler http://127.0.0.1:7070               # here, on lists that stock servers send
//	customsampler http://127.0.0.1:7070 --on-server   # in the binary of ./server
package main

import (
	"context"
	"fmt"
	"hash/crc32"

	"example.com/hopfeed/examples/customsampler/trusted"
	"example.com/hopfeed/examples/internal/program"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/sampler"
)

type command struct {
	Data     string  `arg:"" help:"A data set's folder, or the URL of a server."`
	Column   string  `default:"weight" help:"The edge column to judge edges by."`
	Least    float64 `default:"0.5" help:"The least value of a trusted edge."`
	OnServer bool    `help:"Ask for the sampler by name, so that each node's owner draws."`
}

func main() { program.Main("Load an epoch with a custom sampler.", new(command)) }

func (c *command) Run(ctx context.Context) error {
	src, err := program.Open(ctx, c.Data)
	if err != nil {
		return err
	}
	defer src.Close()

	mine := trusted.Edges{K: 5, Column: c.Column, Least: c.Least}
	var layer sampler.Layer = mine
	if c.OnServer {
		if layer, err = mine.ByName(); err != nil {
			return err
		}
	}
	l, err := loader.New(src, loader.Options{
		Seeds: sampler.Split("train"), Layers: []sampler.Layer{layer, sampler.Fixed(10)},
		BatchSize: 256, Shuffle: true,
	})
	if err != nil {
		return err
	}
	defer l.Close()

	edges, checksum := 0, crc32.NewIEEE()
	for batch, err := range l.Batches(ctx, 0) {
		if err != nil {
			return err
		}
		edges += batch.NumEdges()
		fmt.Fprint(checksum, batch.Nodes().IDs, batch.Block(0).Indices, batch.Block(1).Indices)
		batch.Release()
	}
	fmt.Printf("%d batches, %d edges, checksum %08x\n", l.Len(), edges, checksum.Sum32())
	return nil
}
