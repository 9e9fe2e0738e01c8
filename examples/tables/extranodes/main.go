// Command extranodes keeps nodes that are not in the graph in this machine's shared memory, and
// mixes them into ordinary pulls and batches. Any other process here could open the same table.
//
//	hopfeed generate demo --nodes 2000
//	go run ./examples/tables/extranodes demo    # or a server's URL
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/examples/internal/program"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/table"
)

type command struct {
	Data string `arg:"" help:"A data set's folder, or the URL of a server."`
}

func main() { program.Main("Mix nodes outside the graph into pulls and batches.", new(command)) }

func (c *command) Run(ctx context.Context) error {
	src, err := program.Open(ctx, c.Data)
	if err != nil {
		return err
	}
	return errors.Join(run(ctx, src), src.Close())
}

func run(ctx context.Context, src *source.Source) (err error) {
	columns, err := src.Graph().NodeColumns("feat")
	if err != nil {
		return err
	}
	feat, name := columns[0], "extra-"+rand.Text()
	extra, err := table.CreateHost(name,
		table.Field{Name: "feat", DType: blocks.Float32, Shape: feat.Shape}, // lies over the column of its name
		table.Field{Name: "age", DType: blocks.Int32})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, extra.Close(), table.RemoveHost(name)) }()

	const newcomer, visitor = 1 << 60, -7
	err = extra.Put([]int64{newcomer, visitor}, blocks.Columns{
		{Name: "feat", Tensor: blocks.TensorOf(slices.Repeat([]float32{0.5}, 2*feat.RowBytes()/4))},
		{Name: "age", Tensor: blocks.TensorOf([]int32{3, 41})},
	})
	if err != nil {
		return err
	}

	node := feat.Nodes.ID(0)
	rows, err := src.Pull(ctx, table.Pull{Table: "feat", IDs: blocks.IDs{Ints: []int64{node, newcomer}}, Overlay: []string{name}})
	if err != nil {
		return err
	}
	fmt.Printf("node %d starts with %.2f, from the graph; the newcomer with %.2f\n", node, rows.Float(0), rows.Float(rows.Width()))

	batch, err := src.Sample(ctx, &source.Request{
		Seeds: sampler.Nodes(visitor, node), Layers: []sampler.Layer{sampler.Fixed(5)},
		Features: []string{"feat"}, Overlay: []string{name},
	})
	if err != nil {
		return err
	}
	defer batch.Release()
	fmt.Printf("as a seed, the visitor has %d edges and starts with %.2f\n", len(batch.Block(0).Sources(0)), batch.Feature("feat").Float(0))

	if err := extra.Delete([]int64{newcomer}); err != nil {
		return err
	}
	view, err := extra.View()
	if err != nil {
		return err
	}
	defer view.Release()
	for id, entry := range view.All() { // reads shared memory in place
		fmt.Printf("still here: id %d, age %d\n", id, entry.Field("age").Int(0))
	}
	return nil
}
