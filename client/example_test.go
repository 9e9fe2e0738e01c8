package client_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/client"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/server"
	"example.com/hopfeed/source"
)

func ExampleConnect() {
	ctx := context.Background()
	address, stop := startServer(ctx) // with the edges 1→0, 2→0 and 3→1
	defer stop()

	src, err := client.Connect(ctx, address, client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer src.Close()
	batch, err := src.Sample(ctx, &source.Request{
		Seeds:  sampler.Nodes(0),
		Layers: []sampler.Layer{sampler.Fixed(10), sampler.Fixed(5)},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(batch.Nodes().IDs.Ints, batch.NumEdges())
	// Output: [0 1 2 3] 5
}

func startServer(ctx context.Context) (address string, stop func()) {
	dir, _ := os.MkdirTemp("", "hopfeed")
	src, dst := blocks.IDs{Ints: []int64{1, 2, 3}}, blocks.IDs{Ints: []int64{0, 0, 1}}
	if err := graph.Save(dir, graph.Data{Edges: []graph.EdgeData{{Src: src, Dst: dst}}}); err != nil {
		log.Fatal(err)
	}
	s, err := server.New(ctx, server.Config{Data: dir, Listen: "127.0.0.1:0", Log: io.Discard})
	if err != nil {
		log.Fatal(err)
	}
	ctx, cancel := context.WithCancel(ctx)
	served := make(chan error)
	go func() { served <- s.Serve(ctx) }()
	return s.URL(), func() {
		cancel()
		if err := <-served; err != nil {
			log.Print(err)
		}
		_ = os.RemoveAll(dir)
	}
}
