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
	"example.com/hopfeed/internal/memory"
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
	add(memory.Bytes(b.InputIndex), memory.Bytes(b.Pairs.Positive), memory.Bytes(b.Pairs.Negative))
	for _, set := range b.NodeSets {
		add(memory.Bytes(set.IDs.Ints), memory.Bytes(set.SeedIndex), set.Times.Data)
		for _, column := range append(set.Features, set.Labels...) {
			add(column.Data)
		}
	}
	for _, block := range b.Blocks {
		for _, edges := range block {
			add(memory.Bytes(edges.Indptr), memory.Bytes(edges.Indices), memory.Bytes(edges.EdgeIDs))
		}
	}
	for _, edges := range b.Subgraph {
		add(memory.Bytes(edges.Sources), memory.Bytes(edges.Targets), memory.Bytes(edges.EdgeIDs))
	}
	return all
}
