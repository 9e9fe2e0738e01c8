// Command tables is hopfeed's side of bench/tables.py: trainers that push and pull rows against
// running servers, or with -gather a comparison of a host table with a column. It prints JSON.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/client"
	"example.com/hopfeed/source"
	"example.com/hopfeed/table"
)

var (
	rows     = flag.Int("rows", 100_000, "rows in each call")
	width    = flag.Int("width", 128, "floats in each row")
	calls    = flag.Int("calls", 10, "calls of each kind, by each trainer")
	trainers = flag.Int("trainers", 2, "trainers, each with a connection of its own")
	noMap    = flag.Bool("no-map", false, "send all rows through sockets, as between hosts")
	gather   = flag.String("gather", "", "compare pulls of this column with pulls of a host table of the same rows")
)

func main() {
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: tables [flags] URL|FOLDER")
	}
	measure := pushAndPull
	if *gather != "" {
		measure = gathers
	}
	result, err := measure(context.Background(), flag.Arg(0))
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(result)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// drawIDs returns a list of distinct nodes for each call.
func drawIDs(src *source.Source, seed int) []blocks.IDs {
	nodes, random := src.Graph().NodeTypes[0], rand.New(rand.NewPCG(1, uint64(seed)))
	lists := make([]blocks.IDs, *calls)
	for i := range lists {
		for _, row := range random.Perm(nodes.Count)[:min(*rows, nodes.Count)] {
			lists[i].Ints = append(lists[i].Ints, nodes.ID(uint32(row)))
		}
	}
	return lists
}

type trainer struct {
	*source.Source
	lists  []blocks.IDs
	pushed blocks.Tensor
	pulled table.Rows
}

// pushAndPull returns the seconds that all trainers together take for each call.
func pushAndPull(ctx context.Context, url string) (map[string]float64, error) {
	const name = "bench"
	all := make([]trainer, *trainers)
	for i := range all {
		src, err := client.Connect(ctx, url, client.Options{NoMap: *noMap})
		if err != nil {
			return nil, err
		}
		defer src.Close()
		lists := drawIDs(src, i)
		all[i] = trainer{Source: src, lists: lists, pushed: blocks.TensorOf(slices.Repeat([]float32{1}, lists[0].Len()**width))}
	}
	if _, err := all[0].CreateTable(ctx, name, table.Spec{DType: blocks.Float32, Shape: []int{*width}}); err != nil {
		return nil, err
	}
	timed := func(call func(*trainer, blocks.IDs) error) (seconds float64, err error) {
		var running errgroup.Group
		for range 2 { // the first round writes the rows for the first time, and fills the buffers
			began := time.Now()
			for i := range all {
				running.Go(func() (err error) {
					for _, ids := range all[i].lists {
						err = errors.Join(err, call(&all[i], ids))
					}
					return err
				})
			}
			err = running.Wait()
			seconds = time.Since(began).Seconds() / float64(*calls)
		}
		return seconds, err
	}
	push, pushErr := timed(func(t *trainer, ids blocks.IDs) error {
		_, err := t.Push(ctx, table.Push{Table: name, Op: table.Assign, IDs: ids, Rows: t.pushed})
		return err
	})
	pull, pullErr := timed(func(t *trainer, ids blocks.IDs) (err error) {
		t.pulled, err = t.Pull(ctx, table.Pull{Table: name, IDs: ids, Into: t.pulled.Tensor})
		return err
	})
	if pullErr == nil && !slices.Equal(all[0].pulled.Data, all[0].pushed.Data) {
		pullErr = errors.New("the rows pulled are not those pushed")
	}
	return map[string]float64{"push": push, "pull": pull}, errors.Join(pushErr, pullErr, all[0].DropTable(ctx, name))
}

// gathers returns the median seconds of a pull, from a column and from a host table laid over it.
func gathers(ctx context.Context, dir string) (_ map[string]float64, err error) {
	src, err := source.Open(dir, source.Options{})
	if err != nil {
		return nil, err
	}
	defer src.Close()
	every, err := src.OwnedIDs("", 0)
	if err != nil {
		return nil, err
	}
	result, err := src.Pull(ctx, table.Pull{Table: *gather})
	if err != nil {
		return nil, err
	}
	name := fmt.Sprint("bench-", os.Getpid())
	host, err := table.CreateHost(name, table.Field{Name: *gather, DType: result.DType, Shape: result.Shape[1:]})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, host.Close(), table.RemoveHost(name)) }()
	for ids := range slices.Chunk(every.Ints, *rows) {
		if result, err = src.Pull(ctx, table.Pull{Table: *gather, IDs: blocks.IDs{Ints: ids}, Into: result.Tensor}); err == nil {
			err = host.Put(ids, blocks.Columns{{Name: *gather, Tensor: result.Tensor}})
		}
		if err != nil {
			return nil, err
		}
	}
	seconds, lists := map[string][]float64{}, drawIDs(src, 0)
	for range 5 {
		for kind, overlay := range map[string][]string{"column": nil, "host": {name}} {
			for _, ids := range lists {
				began := time.Now()
				if result, err = src.Pull(ctx, table.Pull{Table: *gather, IDs: ids, Overlay: overlay, Into: result.Tensor}); err != nil {
					return nil, err
				}
				seconds[kind] = append(seconds[kind], time.Since(began).Seconds())
			}
		}
	}
	medians := map[string]float64{}
	for kind, times := range seconds {
		slices.Sort(times)
		medians[kind] = times[len(times)/2]
	}
	return medians, nil
}
