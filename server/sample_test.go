package server

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/internal/net/wire/wiretest"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
)

func TestAWorkedExample(t *testing.T) {
	t.Parallel()
	s := start(t, Config{Data: wiretest.Fixture{Data: graph.Data{
		Nodes: []graph.NodeData{{Columns: blocks.Columns{{Name: "feat", Tensor: blocks.TensorOf([]float32{0.5, 1.5, 2.5, 3.5}, 4, 1)}}}},
		Edges: []graph.EdgeData{{Src: blocks.IDs{Ints: []int64{1, 2, 3}}, Dst: blocks.IDs{Ints: []int64{0, 0, 1}}}},
	}}.Save(t)})
	for request, want := range map[string]string{
		`{"seeds": [0], "fanouts": [-1, -1], "rng_seed": 7, "edge_ids": true, "features": ["feat"]}`: `{"rng_seed":7,"version":0,"nodes":[0,1,2,3],"seed_index":[0],"blocks":[` +
			`{"num_src":4,"num_dst":3,"indptr":[0,2,3,3],"indices":[1,2,3],"edge_ids":[0,1,2]},` +
			`{"num_src":3,"num_dst":1,"indptr":[0,2],"indices":[1,2],"edge_ids":[0,1]}],` +
			`"features":{"feat":{"dtype":"float32","shape":[4,1],"data":[0.5,1.5,2.5,3.5]}}}`,
		`{"seeds": [9, 0], "fanouts": [-1, -1], "rng_seed": 7, "layout": "subgraph", "unknown_seeds": "isolated"}`: `{"rng_seed":7,"version":0,"nodes":[9,0,1,2,3],"seed_index":[0,1],` +
			`"unknown_seeds":[9],"unknown_index":[0],"num_sampled_nodes":[2,2,1],"edge_index":[[2,3,4],[1,1,2]],"num_sampled_edges":[2,1]}`,
	} {
		if got := s.do("POST /sample", request, "Content-Type", "application/x-www-form-urlencoded"); got.body != want {
			t.Errorf("%s\n got %s\nwant %s", request, got.body, want)
		}
	}
}

func inProcess(t *testing.T, src *source.Source, format wire.Format, request source.Request) string {
	t.Helper()
	batch, err := src.Sample(t.Context(), &request)
	if err != nil {
		t.Fatal(err)
	}
	return string(wire.Marshal(format, &wire.Batch{Batch: batch, Request: &wire.Sample{Request: request}}))
}

func TestEveryServerGivesTheBatchOfAFolder(t *testing.T) {
	t.Parallel()
	for _, fixture := range wiretest.Fixtures() {
		src, dir := fixture.Open(t), fixture.Save(t)
		cluster := startCluster(t, 3, Config{Data: dir})
		for name, s := range map[string]*running{
			"whole": start(t, Config{Data: dir}), "part": cluster[1], "gateway": start(t, Config{Data: cluster[2].URL(), NoMap: true}),
		} {
			for _, c := range fixture.Cases {
				asJSON, packed := inProcess(t, src, wire.JSON, c.Request), inProcess(t, src, wire.MessagePack, c.Request)
				body := string(wire.Marshal(wire.MessagePack, &wire.Sample{Request: c.Request, HasRNGSeed: true}))
				for i, try := range []struct {
					got  response
					want string
				}{
					{s.do("POST /sample", c.JSON), asJSON},
					{s.do("POST /sample", c.JSON, "Accept", "application/x-msgpack"), packed},
					{s.do("POST /sample", body, "Content-Type", "application/msgpack", "Accept", "*/*"), packed},
				} {
					if try.got.body != try.want {
						t.Errorf("%s, form %d of %s: got %d %.200q", name, i, c.JSON, try.got.status, try.got.body)
					}
				}
			}
		}
	}
}

func TestTheServerPicksASeedThatRepeats(t *testing.T) {
	t.Parallel()
	s := start(t, Config{})
	first := s.expect(200, "", "POST /sample", `{"seeds": [1], "fanouts": [3, 3]}`).body
	var reply struct {
		Seed float64 `json:"rng_seed"` // as JavaScript reads it
	}
	if err := json.Unmarshal([]byte(first), &reply); err != nil {
		t.Fatal(err)
	}
	s.expect(200, first, "POST /sample", fmt.Sprintf(`{"seeds": [1], "fanouts": [3, 3], "rng_seed": %.0f}`, reply.Seed))
	if s.do("POST /sample", `{"seeds": [1], "fanouts": [3, 3]}`).body == first {
		t.Error("two requests got one seed")
	}
}

func TestAnEpochIsTheLoaders(t *testing.T) {
	t.Parallel()
	fixture := wiretest.Plain(1)
	src, s := fixture.Open(t), start(t, Config{})
	for _, c := range []struct {
		seeds, settings string
		options         loader.Options
	}{
		{`"split": "train",`, `"batch_size": 8, "shuffle": true, "seed": 5, "rank": 1, "world_size": 2, "own_part": true`,
			loader.Options{Seeds: sampler.Split("train"), BatchSize: 8, Shuffle: true, Seed: 5, Rank: 1, WorldSize: 2, OwnPart: true}},
		{`"seeds": [9, 8, 7, 6, 5],`, `"batch_size": 2, "drop_last": true`, loader.Options{Seeds: sampler.Nodes(9, 8, 7, 6, 5), BatchSize: 2, DropLast: true}},
		{``, `"all_nodes": true, "batch_edges": 400`, loader.Options{Seeds: sampler.EveryNode(src.Graph()), BatchEdges: 400}},
	} {
		c.options.Layers, c.options.Features = []sampler.Layer{sampler.Fixed(3)}, []string{"feat"}
		l, err := loader.New(src, c.options)
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		request := func(batch any) string {
			return fmt.Sprintf(`{%s "fanouts": [3], "features": ["feat"], "epoch": {"number": 3, "batch": %v, %s}}`, c.seeds, batch, c.settings)
		}
		shape := &wire.Sample{Request: source.Request{Features: c.options.Features}, Epoch: new(wire.Epoch)}
		count := 0
		for batch := range l.Epoch(t.Context(), 3).C {
			batch.Next.Settings = "" // over HTTP the caller keeps them
			s.expect(200, string(wire.Marshal(wire.JSON, &wire.Batch{Batch: batch, Request: shape, NumBatches: l.Len()})), "POST /sample", request(count))
			count++
		}
		s.expect(200, fmt.Sprintf(`{"num_batches":%d,`, count), "POST /sample", request("null"))
		s.expect(400, "there is no batch", "POST /sample", request(count))
	}
	s.expect(400, `"nope"`, "POST /sample", `{"split": "train", "fanouts": [3], "features": ["nope"], "epoch": {"batch_size": 4}}`)
}

func TestWalks(t *testing.T) {
	t.Parallel()
	fixture := wiretest.Plain(1)
	walks, err := fixture.Open(t).Walk(t.Context(), &sampler.Walk{
		Starts: blocks.IDs{Ints: []int64{1, 2}}, Length: 5, Repeats: 3, RNGSeed: 4, Backward: true, Weight: "w", Hide: []string{"valid"}, P: 2, Q: 0.5, Restart: 0.1,
	})
	if err != nil {
		t.Fatal(err)
	}
	s := startCluster(t, 2, Config{Data: fixture.Save(t)})[0]
	s.expect(200, string(wire.Marshal(wire.JSON, &wire.Walks{RNGSeed: 4, Nodes: walks.Nodes, Indptr: walks.Indptr})), "POST /walk",
		`{"starts": [1, 2], "length": 5, "repeats": 3, "rng_seed": 4, "direction": "in", "weight": "w", "hide": ["valid"], "p": 2, "q": 0.5, "restart": 0.1}`)
	s.expect(400, `"length" is missing`, "POST /walk", `{"starts": [1]}`)
	start(t, Config{Data: wiretest.Shop().Save(t)}).expect(200, `"types":[0,1,0]`, "POST /walk",
		`{"starts": [9007199254740993], "length": 2, "metapath": ["item:rev_buys:user", "user:buys:item"]}`)
}

func TestAGatewayCachesRows(t *testing.T) {
	t.Parallel()
	gateway := start(t, Config{Data: start(t, Config{}).URL(), NoMap: true, Cache: 1 << 20})
	const request = `{"split": "train", "fanouts": [3], "features": ["feat"], "epoch": {"batch_size": 25, "batch": 0}}`
	before := gateway.expect(200, "", "POST /sample", request).body
	gateway.expect(200, "hopfeed_cache_hits_total 0\n", "GET /metrics", "")
	gateway.expect(200, "{}", "POST /cache", request)
	gateway.expect(200, before, "POST /sample", request)
	if strings.Contains(gateway.do("GET /metrics", "").body, "hopfeed_cache_hits_total 0\n") {
		t.Error("the cache supplied no row")
	}
}

func TestErrorsNameTheValue(t *testing.T) {
	t.Parallel()
	s := start(t, Config{Samplers: sampler.Registry{"broken": func(sampler.Fanout) (sampler.Layer, error) {
		return sampler.Func(func(sampler.Node) error { panic("oh") }), nil
	}}})
	s.expect(400, "4711", "POST /sample", `{"seeds": [4711], "fanouts": [1]}`)
	s.expect(400, "-2", "POST /sample", `{"seeds": [1], "fanouts": [-2]}`)
	s.expect(400, `"nope"`, "POST /sample", `{"seeds": [1], "fanouts": [1], "features": ["nope"]}`)
	s.expect(400, `"nope"`, "POST /sample", `{"seeds": [1], "fanouts": [1], "sampler": "nope"}`)
	s.expect(400, "the body is empty", "POST /sample", "")
	s.expect(500, "sampler_failed", "POST /sample", `{"seeds": [1], "fanouts": [1], "sampler": "broken"}`)
	s.expect(404, `not_found: there is no route "/nope"`, "GET /nope", "")
	s.expect(404, "not_found", "GET /files/shared/nope", "")
	s.expect(404, "--pprof", "GET /debug/pprof/heap", "")
	s.expect(409, `not "a/b"`, "POST /sample", smallRequest, wire.DataSetHeader, "a/b")
	s.expect(400, "999", "POST /peer/rows", `{"part": 0, "column": "feat", "indexes": [1, 999, 2]}`)
	if got := s.expect(405, "takes POST", "GET /sample", ""); got.header.Get("Allow") != "POST" {
		t.Errorf("Allow is %q", got.header.Get("Allow"))
	}
	if got := s.expect(400, "", "POST /sample", `{"split": "`+strings.Repeat("x", 1<<20)+`", "fanouts": [1]}`); len(got.body) > 8<<10 {
		t.Errorf("the error has %d bytes", len(got.body))
	}
}
