package server_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/server"
)

func Example() {
	dir, _ := os.MkdirTemp("", "hopfeed")
	defer os.RemoveAll(dir)
	edges := graph.EdgeData{Src: blocks.IDs{Ints: []int64{1, 2, 3}}, Dst: blocks.IDs{Ints: []int64{0, 0, 1}}}
	if err := graph.Save(dir, graph.Data{Edges: []graph.EdgeData{edges}}); err != nil {
		log.Fatal(err)
	}

	ctx, stop := context.WithCancel(context.Background())
	s, err := server.New(ctx, server.Config{Data: dir, Listen: "127.0.0.1:0", Log: io.Discard})
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		defer stop()
		reply, err := http.Post(s.URL()+"/sample", "application/json", strings.NewReader(`{"seeds": [0], "fanouts": [-1], "rng_seed": 7}`))
		if err != nil {
			log.Fatal(err)
		}
		defer reply.Body.Close()
		_, _ = io.Copy(os.Stdout, reply.Body)
	}()
	if err := s.Serve(ctx); err != nil {
		fmt.Println(err)
	}
	// Output: {"rng_seed":7,"version":0,"nodes":[0,1,2],"seed_index":[0],"blocks":[{"num_src":3,"num_dst":1,"indptr":[0,2],"indices":[1,2]}]}
}

// A server program whose requests may say {"sampler": "first", "k": 5}.
func ExampleMain() {
	server.Main(sampler.Registry{"first": func(f sampler.Fanout) (sampler.Layer, error) {
		return sampler.Func(func(node sampler.Node) error {
			for i := range min(f.K, node.Degree()) {
				node.Pick(i)
			}
			return nil
		}), nil
	}})
}
