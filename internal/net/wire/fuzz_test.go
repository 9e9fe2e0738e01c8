package wire

import (
	"bytes"
	"encoding/json"
	"reflect"
	"runtime/metrics"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/peer"
	"example.com/hopfeed/internal/net/wire/wiretest"
	"example.com/hopfeed/internal/sample/draw"
	"example.com/hopfeed/internal/sample/rows"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/test/harness"
)

// readInProportion reads a body of any bytes, and fails if that takes far more memory than they do.
func readInProportion(t *testing.T, format uint8, body []byte, bounds Bounds, into any) error {
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(allocated)
	before := allocated[0].Value.Uint64()
	err := Read(Format(format&1), bytes.NewReader(body), int64(len(body)), bounds, into)
	metrics.Read(allocated)
	// One byte can stand for an empty object, whose struct is a few hundred.
	if took := allocated[0].Value.Uint64() - before; took > 4<<20+2000*uint64(len(body)) {
		t.Fatalf("%d bytes took %d", len(body), took)
	}
	if err != nil && fault.CodeOf(err) == fault.Internal {
		t.Fatalf("the error has no code: %v", err)
	}
	return err
}

func smallSources(f *testing.F) (sources []*source.Source, owners []peer.Owner) {
	for _, fixture := range wiretest.Fixtures() {
		options := source.Options{Limits: sampler.Limits{Seeds: 1000, Hops: 4, Nodes: 20000, Edges: 20000}}
		src, owner, err := source.NewInCluster(harness.Open(f, fixture.Save(f)), options, peer.Role{TableParts: []int{0}})
		if err != nil {
			f.Fatal(err)
		}
		f.Cleanup(func() { _ = src.Close() })
		sources, owners = append(sources, src), append(owners, owner)
	}
	return sources, owners
}

// FuzzRequests reads each body as every request, and runs those that it reads.
func FuzzRequests(f *testing.F) {
	sources, owners := smallSources(f)
	for _, format := range formats {
		for i, fixture := range wiretest.Fixtures() {
			for _, c := range fixture.Cases {
				f.Add(uint8(format), uint8(i), inFormat(f, format, c.JSON))
				f.Add(uint8(format), uint8(i), Marshal(format, &Sample{Request: c.Request}))
			}
		}
		for _, message := range []any{
			&Pick{Asks: Asks{{Rule: draw.Rule{Fanout: draw.Fanout{K: 2}, Filter: draw.Filter{Time: "t"}}, Rows: []uint32{1, 2}, Times: []int64{5, 6}, Exclude: []uint64{1}, Columns: true, MaxEdges: 100}}},
			&rows.PartAsk{Column: "feat", Indexes: []uint64{1}, Delivery: rows.Delivery{Half: true}},
			&Walk{Starts: blocks.IDs{Ints: []int64{1}}, Length: 3, P: 2, Weight: "w"},
		} {
			f.Add(uint8(format), uint8(0), Marshal(format, message))
		}
	}
	for _, header := range []string{"\xdd", "\xdf", "\xdb", "\x83\xa4data\xc6"} {
		f.Add(uint8(MessagePack), uint8(0), []byte("\x81\xa5seeds"+header+"\x7f\xff\xff\xff"))
	}
	f.Fuzz(func(t *testing.T, format, graph uint8, body []byte) {
		src, owner := sources[int(graph)%len(sources)], owners[int(graph)%len(sources)]
		run := func(message any, use func() error) {
			if readInProportion(t, format, body, Bounds{}, message) != nil {
				return
			}
			if err := use(); err != nil && fault.CodeOf(err) != fault.Invalid && fault.CodeOf(err) != fault.Limit {
				t.Fatalf("%T: %v", message, err)
			}
		}
		sample, pick, ask, walk := &Sample{Graph: src.Graph()}, new(Pick), new(rows.PartAsk), new(Walk)
		run(sample, func() error {
			batch, err := src.Sample(t.Context(), &sample.Request)
			if err == nil && !json.Valid(Marshal(JSON, &Batch{Batch: batch, Request: sample})) {
				t.Fatal("the reply is not JSON")
			}
			batch.Release()
			return err
		})
		run(pick, func() error { return owner.Pick(t.Context(), 0, pick.Asks, make(Answers, len(pick.Asks)), 1<<20) })
		run(ask, func() error {
			ask.Part = 0
			return owner.Rows(t.Context(), nil, ask, nil, new(blocks.Tensor))
		})
		run(walk, func() error {
			_, err := src.Walk(t.Context(), walk.Request(1))
			return err
		})
	})
}

// FuzzReplies reads each body as every reply.
func FuzzReplies(f *testing.F) {
	var requests []*Sample
	sources, _ := smallSources(f)
	for i, src := range sources {
		for _, c := range wiretest.Fixtures()[i].Cases {
			request := &Sample{Graph: src.Graph(), Request: c.Request, Rows: true, OmitNodes: len(requests)%2 == 0}
			batch, err := src.Sample(f.Context(), &c.Request)
			if err != nil {
				f.Fatal(err)
			}
			for _, format := range formats {
				if body := Marshal(format, &Batch{Batch: batch, Request: request}); len(body) < 4<<10 {
					f.Add(uint8(format), uint8(len(requests)), body)
				}
			}
			requests = append(requests, request)
		}
	}
	failure, _ := FailureOf(fault.Invalidf("no"))
	for _, message := range []any{failure, &Cluster{Peers: []Member{{Parts: []int{1}}}}, Answers{{Offsets: []int32{0, 1}, Rows: []uint32{1}}}} {
		f.Add(uint8(MessagePack), uint8(0), Marshal(MessagePack, message))
	}
	f.Fuzz(func(t *testing.T, format, request uint8, body []byte) {
		batch := &Batch{Batch: new(blocks.Batch), Request: requests[int(request)%len(requests)]}
		for _, message := range []any{batch, make(Answers, 1), new(Cluster), new(Failure)} {
			_ = readInProportion(t, format, body, Bounds{Lenient: true}, message)
		}
	})
}

// FuzzJSON checks the scanner against the standard library's.
func FuzzJSON(f *testing.F) {
	for _, text := range []string{`{"a": [1, -2.5e3, true, null], "b\u00e9\"": {}}`, `[1,]`, `{"a":1,}`, `01`, `1.`, `"\x"`, `[1 2]`, `tru`, "\"\t\""} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var again json.RawMessage
		if err := readInProportion(t, uint8(JSON), text, Bounds{}, &again); err != nil {
			if bytes.Contains([]byte(err.Error()), []byte("the body is not valid JSON")) && json.Valid(text) && !bytes.Contains(text, []byte("valid")) {
				t.Fatalf("%q: %v", text, err)
			}
			return
		}
		var want, got any
		if err := json.Unmarshal(text, &want); err != nil {
			t.Fatalf("%q is accepted, but: %v", text, err)
		}
		if err := json.Unmarshal(again, &got); err != nil || !reflect.DeepEqual(want, got) {
			t.Fatalf("%q is read as %q", text, again)
		}
	})
}
