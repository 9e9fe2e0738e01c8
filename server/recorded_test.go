package server

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/internal/net/wire/wiretest"
	"example.com/hopfeed/internal/sample/rows"
	"example.com/hopfeed/internal/tables/frame"
	"example.com/hopfeed/internal/tables/store"
	"example.com/hopfeed/table"
)

var record = flag.String("record", "", "write this version's messages to a new file, such as testdata/messages-2.zip")

// exchange is a request to a server of a wiretest graph, and its reply.
type exchange struct {
	Line           string // such as "POST /sample"
	Status         int
	ReplyType      string
	Request, Reply []byte
}

// conversation is the exchanges with one fresh server, in one format.
type conversation struct {
	Graph     string
	Format    wire.Format
	Exchanges []exchange
}

// recorded returns what released versions have said. Those files are a promise to their clients:
// never write one again.
func recorded(t testing.TB) (all []conversation) {
	paths, _ := filepath.Glob("testdata/messages-*.zip")
	for _, path := range paths {
		archive, err := zip.OpenReader(path)
		if err != nil {
			t.Fatal(err)
		}
		var some []conversation
		text, err := fs.ReadFile(archive, "conversations.json")
		if err := errors.Join(err, archive.Close(), json.Unmarshal(text, &some)); err != nil {
			t.Fatal(err)
		}
		all = append(all, some...)
	}
	return all
}

// classesFixture has what those of wiretest cannot: a column of classes.
const classesFixture = "classes"

// liveFixture is the first of wiretest, served with --live.
const liveFixture = "live"

func serveFixture(t testing.TB, name string, config Config) (*running, *graph.Graph) {
	t.Setenv("HOPFEED_SHM_DIR", t.TempDir())
	fixtures := wiretest.Fixtures()
	switch name {
	case classesFixture:
		kind := build.ColumnOf("kind", blocks.TensorOf([]int64{1, -1}))
		kind.Classes, config.Data = []string{"a", "é"}, t.TempDir()
		if _, err := build.Save(t.Context(), config.Data, &build.Input{Nodes: []build.Nodes{{Count: 2, Columns: []build.Column{kind}}}}, build.Options{}); err != nil {
			t.Fatal(err)
		}
	case liveFixture:
		config = liveConfig(t, config)
		config.Data = fixtures[0].Save(t)
	default:
		config.Data = fixtures[slices.IndexFunc(fixtures, func(f wiretest.Fixture) bool { return f.Name == name })].Save(t)
	}
	config.NoVerify = true
	s := start(t, config)
	waitFor(t, func() bool { return s.do("GET /readyz", "").status == 200 })
	data, release, _ := s.data.Get()
	release()
	return s, data.imported.graph
}

func (r *running) send(format wire.Format, line string, body []byte) exchange {
	got := r.do(line, string(body), "Content-Type", format.ContentType())
	return exchange{line, got.status, got.header.Get("Content-Type"), body, []byte(got.body)}
}

func TestRecordedMessagesKeepTheirMeaning(t *testing.T) {
	if *record != "" {
		writeRecording(t, *record)
	}
	missing := map[string]bool{}
	for _, r := range routes {
		// These carry no message of ours, or one that is only about this run.
		if !slices.Contains([]string{"/", "/metrics", "/openapi.json", "/debug/pprof/{profile...}", "/files/{path...}", "/outline/{path...}", "/shared", "/snapshot"}, r.path) {
			missing[r.method+" "+r.path+" as "+wire.JSON.ContentType()] = true
			missing[r.method+" "+r.path+" as "+wire.MessagePack.ContentType()] = true
		}
	}
	for _, c := range recorded(t) {
		s, g := serveFixture(t, c.Graph, Config{})
		for _, want := range c.Exchanges {
			method, path, _ := strings.Cut(want.Line, " ")
			if r, _ := findRoute(method, path); want.Status == 200 {
				delete(missing, r.method+" "+r.path+" as "+c.Format.ContentType())
			}
			got := s.send(c.Format, want.Line, want.Request)
			if got.Status != want.Status || got.ReplyType != want.ReplyType {
				t.Errorf("%s %.200q: got %d %s %.200q", want.Line, want.Request, got.Status, got.ReplyType, got.Reply)
			} else if lost := lostFrom("reply", want.plain(t), got.plain(t)); lost != "" {
				t.Errorf("%s %.200q: %s", want.Line, want.Request, lost)
			}
			if err := want.readAsClient(g, c.Format); err != nil {
				t.Errorf("%s %.200q: the client cannot read the recorded reply: %v", want.Line, want.Request, err)
			}
		}
	}
	for route := range missing {
		t.Errorf("no recording has %s; add it to script, and use -record", route)
	}
}

// plain reads a reply by the formats' own libraries alone.
func (e exchange) plain(t *testing.T) (value any) {
	var err error
	switch {
	case e.ReplyType == wire.MessagePack.ContentType():
		err = msgpack.Unmarshal(e.Reply, &value)
	case e.ReplyType == wire.JSON.ContentType():
		decoder := json.NewDecoder(bytes.NewReader(e.Reply))
		decoder.UseNumber()
		err = decoder.Decode(&value)
	case e.Line == "POST /peer/table":
		var header any
		ids, data, err := frame.Decode(e.Reply, &header)
		return []any{header, ids, data, err}
	default:
		return e.Reply
	}
	if err != nil {
		t.Errorf("%s: %v", e.Line, err)
	}
	return value
}

// lostFrom names the first value of want that got lacks. New fields are allowed, and those that
// differ from run to run, or are prose, need only be there.
func lostFrom(path string, want, got any) string {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for key, value := range want {
			found, has := fields[key]
			if !has {
				return path + "." + key + " is gone"
			}
			if slices.Contains([]string{"host", "dir", "instance", "cursor", "bytes", "message"}, key) {
				continue
			}
			if lost := lostFrom(path+"."+key, value, found); lost != "" {
				return lost
			}
		}
		return ""
	case []any:
		if items, ok := got.([]any); ok && len(items) == len(want) {
			for i := range want {
				if lost := lostFrom(fmt.Sprintf("%s[%d]", path, i), want[i], items[i]); lost != "" {
					return lost
				}
			}
			return ""
		}
	}
	if !reflect.DeepEqual(want, got) {
		return fmt.Sprintf("%s is %.100s, and was %.100s", path, fmt.Sprint(got), fmt.Sprint(want))
	}
	return ""
}

// readAsClient reads the replies that the Go client does.
func (e exchange) readAsClient(g *graph.Graph, format wire.Format) error {
	var message any
	switch {
	case e.Status != 200:
		message = new(wire.Failure)
	case e.Line == "GET /cluster":
		message = new(wire.Cluster)
	case e.Line == "POST /peer/pick":
		message = make(wire.Answers, 1)
	case e.Line == "POST /peer/table":
		_, _, err := frame.Decode(e.Reply, new(store.Reply))
		return err
	case e.Line == "POST /sample" && !bytes.Contains(e.Reply, []byte("frontiers")) && !bytes.Contains(e.Reply, []byte("num_seeds")):
		request := &wire.Sample{Graph: g}
		if err := wire.Unmarshal(format, e.Request, request); err != nil {
			return err
		}
		message = &wire.Batch{Batch: new(blocks.Batch), Request: request}
	default:
		return nil
	}
	return wire.Unmarshal(format, e.Reply, message)
}

// scripted is a request in JSON, and the message that turns it into MessagePack.
type scripted struct {
	line, text string
	message    any
}

func script(fixture wiretest.Fixture, g *graph.Graph) (requests []scripted) {
	if fixture.Name == classesFixture {
		return []scripted{{"POST /text", `{"column": "kind", "ids": [1, 0]}`, new(wire.TextAsk)}}
	}
	sample := func(text string) scripted { return scripted{"POST /sample", text, &wire.Sample{Graph: g}} }
	if fixture.Name == liveFixture {
		const edges = `"edges": {"pairs": [[8, 3]], "data": {"w": [0.5], "t": [7]}}`
		return []scripted{
			{"POST /update", `{` + edges + `, "remove_edges": [2], "remove_nodes": [9], "existing": "keep", "create_nodes": true, "client": "c", "seq": 1}`, &wire.Update{Graph: g}},
			sample(`{"seeds": [3], "fanouts": [-1], "rng_seed": 1, "edge_ids": true, "version": 1, "extra": {` + edges + `}}`),
			{line: "POST /compact"}, {line: "GET /cluster"},
		}
	}
	for _, c := range fixture.Cases {
		requests = append(requests, sample(c.JSON))
	}
	requests = append(requests, scripted{line: "GET /info"})
	if g.Typed() {
		return append(requests, scripted{"POST /walk", `{"starts": [9007199254740993], "length": 3, "rng_seed": 1, "metapath": ["item:rev_buys:user", "user:buys:item"]}`, new(wire.Walk)})
	}
	call := func(call store.Call) scripted {
		call.Table = "emb"
		pieces, _ := frame.Encode(wire.PartCall{Call: &call}, call.IDs, call.Data)
		return scripted{line: "POST /peer/table", text: string(bytes.Join(pieces, nil))}
	}
	const epoch = `"epoch": {"number": 1, "batch": 2, "batch_size": 4, "shuffle": true, "seed": 5, "rank": 1, "world_size": 2}`
	return append(requests, []scripted{
		{line: "GET /healthz"}, {line: "GET /readyz"}, {line: "GET /cluster"},
		sample(`{"split": "train", "fanouts": [2], "rows": true, "omit_nodes": true, ` + epoch + `}`),
		sample(`{"split": "train", "fanouts": [2], "epoch": {"batch_size": 4}}`),
		sample(`{"seeds": [8], "rng_seed": 1, "fanouts": [{"sampler": "caller", "params": {"edge_columns": ["w"], "neighbor_columns": ["label"]}}]}`),
		sample(`{"seeds": [], "rng_seed": 1, "fanouts": [{"sampler": "caller"}], "picks": [[{"keys": [1], "indptr": [0, 1], "positions": [0]}]]}`),
		sample(`{"seeds": [8], "rng_seed": 1, "fanouts": [null], "features": ["feat"], "half": true, "edge_features": ["w"]}`),
		sample(`{"seeds": [-1], "fanouts": [2]}`),
		{"POST /cache", `{"split": "train", "fanouts": [2], "features": ["feat"], "epoch": {"batch_size": 4}}`, &wire.Sample{Graph: g}},
		{"POST /plan", `{"count": 100, ` + epoch + `}`, new(wire.Plan)},
		{"POST /walk", `{"starts": [8, 3], "length": 4, "repeats": 2, "rng_seed": 1, "direction": "in", "weight": "w", "p": 2, "q": 0.5, "restart": 0.1}`, new(wire.Walk)},
		{"POST /owned", `{"part": 0}`, new(wire.Owned)},
		{"POST /peer/pick", `{"part": 0, "asks": [{"fanout": 2, "rng_seed": 1, "hop": 1, "rows": [8, 3], "contexts": [1, 2], "time": "t", "times": [200, 250],
			"hide": ["valid"], "exclude": [1], "edge_ids": true, "columns": true, "max_edges": 100}]}`, new(wire.Pick)},
		{"POST /peer/rows", `{"part": 0, "column": "feat", "indexes": [8, 3], "half": true}`, new(rows.PartAsk)},
		{"POST /peer/announce", `{"part": 0, "column": "feat", "indexes": [8, 3], "turn": {"stream": 1, "step": 2, "passed": 0}}`, new(rows.Announcement)},

		{"PUT /tables/emb", `{"dtype": "float32", "shape": [2], "init": {"name": "uniform", "seed": 3}, "optimizer": {"name": "adagrad", "lr": 0.5}}`, new(table.Spec)},
		{"PUT /tables/dense", `{"dtype": "float64", "shape": [], "rows": 1, "optimizer": {"name": "sgd", "lr": 1}, "sync": {"workers": 2, "backup": 1}}`, new(table.Spec)},
		{"PATCH /tables/emb", `{"lr": 0.25}`, new(wire.Rate)},
		{"POST /changes", `{"table": "emb"}`, new(wire.Poll)},
		{"POST /push", `{"table": "emb", "op": "gradient", "ids": [8], "data": {"dtype": "float32", "shape": [1, 2], "data": [1, 2]}, "client": "c", "seq": 1}`, new(wire.Push)},
		{"POST /push", `{"table": "dense", "op": "gradient", "ids": [0], "data": [1.5], "worker": 1, "step": 0}`, new(wire.Push)},
		{"POST /changes", `{"table": "emb", "cursor": "1.0"}`, new(wire.Poll)},
		{"POST /pull", `{"table": "emb", "ids": [8, 3]}`, new(wire.Pull)},
		{"POST /pull", `{"table": "dense", "ids": [0], "min_step": 1, "timeout": 0.5}`, new(wire.Pull)},
		call(store.Call{Verb: store.VerbList}),
		call(store.Call{Verb: store.VerbPush, Op: table.Add, IDs: []int64{3}, Data: blocks.TensorOf([]float32{1, 2}).Data, Client: "c", Seq: 2}),
		call(store.Call{Verb: store.VerbPull, IDs: []int64{3, 4}}),
		call(store.Call{Verb: store.VerbChanges}),
		call(store.Call{Verb: store.VerbScan}),
		{line: "GET /tables"}, {line: "GET /tables/dense"}, {line: "DELETE /tables/dense"}, {line: "GET /tables/dense"},

		{"PUT /hosts/extra", `{"fields": [{"name": "label", "dtype": "int64", "shape": []}]}`, new(wire.HostSpec)},
		{"POST /host/put", `{"table": "extra", "ids": [8, 900], "fields": {"label": {"dtype": "int64", "shape": [2], "data": [-1, -2]}}}`, new(wire.HostPut)},
		sample(`{"seeds": [8, 900], "rng_seed": 1, "fanouts": [1], "labels": ["label"], "overlay": ["extra"]}`),
		{"POST /host/delete", `{"table": "extra", "ids": [8]}`, new(wire.HostIDs)},
		{"POST /host/get", `{"table": "extra", "ids": [8, 900]}`, new(wire.HostIDs)},
		{line: "GET /hosts"}, {line: "GET /hosts/extra"}, {line: "DELETE /hosts/extra"},
	}...)
}

func writeRecording(t *testing.T, path string) {
	var all []conversation
	for _, format := range []wire.Format{wire.JSON, wire.MessagePack} {
		for _, fixture := range append(wiretest.Fixtures(), wiretest.Fixture{Name: classesFixture}, wiretest.Fixture{Name: liveFixture}) {
			s, g := serveFixture(t, fixture.Name, Config{})
			c := conversation{Graph: fixture.Name, Format: format}
			for _, request := range script(fixture, g) {
				body := []byte(request.text)
				if format != wire.JSON && request.message != nil {
					if err := wire.Unmarshal(wire.JSON, body, request.message); err != nil {
						t.Fatalf("%s: %v", body, err)
					}
					body = wire.Marshal(format, request.message)
				}
				e := s.send(format, request.line, body)
				if e.Line == "GET /cluster" { // it names this machine
					var cluster wire.Cluster
					if err := wire.Unmarshal(format, e.Reply, &cluster); err != nil {
						t.Fatal(err)
					}
					if cluster.Self.Host = "host"; !cluster.Live {
						cluster.Self.Dir = "/data"
					}
					e.Reply = wire.Marshal(format, &cluster)
				}
				if t.Logf("%d, %d bytes: %s %.100q", e.Status, len(e.Reply), e.Line, request.text); len(e.Reply) < 16<<10 {
					c.Exchanges = append(c.Exchanges, e)
				}
			}
			all = append(all, c)
		}
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		t.Fatal(err)
	}
	archive := zip.NewWriter(file)
	entry, _ := archive.Create("conversations.json")
	if err := errors.Join(json.NewEncoder(entry).Encode(all), archive.Close(), file.Close()); err != nil {
		t.Fatal(err)
	}
}
