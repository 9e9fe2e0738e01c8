// Command goloader prints a digest of each batch of an epoch of the Go loader, for the Python
// tests to compare theirs with. Its arguments are a folder, the epoch, and Options as JSON.
package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strconv"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
)

func main() {
	if err := run(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func run(folder, epoch, settings string) error {
	var options struct {
		loader.Options
		Fanouts []int
	}
	if err := json.Unmarshal([]byte(settings), &options); err != nil {
		return err
	}
	for _, k := range options.Fanouts {
		options.Layers = append(options.Layers, sampler.Fixed(k))
	}
	number, err := strconv.Atoi(epoch)
	if err != nil {
		return err
	}
	src, err := source.Open(folder, source.Options{})
	if err != nil {
		return err
	}
	l, err := loader.New(src, options.Options)
	if err != nil {
		return err
	}
	for batch, err := range l.Batches(context.Background(), number) {
		if err != nil {
			return err
		}
		fmt.Printf("%d %x\n", batch.RNGSeed, sha256.Sum256(bytesOf(batch)))
	}
	return nil
}

func bytesOf(b *blocks.Batch) (all []byte) {
	add := func(arrays ...[]byte) {
		for _, array := range arrays {
			all = append(all, array...)
		}
	}
	add(rawslice.Bytes(b.InputIndex), rawslice.Bytes(b.Pairs.Positive), rawslice.Bytes(b.Pairs.Negative))
	for _, set := range b.NodeSets {
		add(rawslice.Bytes(set.IDs.Ints), rawslice.Bytes(set.SeedIndex), set.Times.Data)
		for _, column := range append(set.Features, set.Labels...) {
			add(column.Data)
		}
	}
	for _, block := range b.Blocks {
		for _, edges := range block {
			add(rawslice.Bytes(edges.Indptr), rawslice.Bytes(edges.Indices), rawslice.Bytes(edges.EdgeIDs))
		}
	}
	for _, edges := range b.Subgraph {
		add(rawslice.Bytes(edges.Sources), rawslice.Bytes(edges.Targets), rawslice.Bytes(edges.EdgeIDs))
	}
	return all
}
