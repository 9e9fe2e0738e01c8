package server

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"example.com/hopfeed/client"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/test/harness"
)

func (r *running) limitOf(line, body string) fault.Bound {
	r.t.Helper()
	var failure wire.Failure
	if err := json.Unmarshal([]byte(r.expect(413, "", line, body).body), &failure); err != nil {
		r.t.Fatal(err)
	}
	return fault.BoundOf(failure.Err())
}

func TestALimitNamesItsSettingAndItsServer(t *testing.T) {
	const request = `{"seeds": [1, 2, 3, 4, 5, 6, 7, 8], "fanouts": [{"k": 100, "replace": true}]}`
	servers := startCluster(t, 2, Config{Data: harness.Generate(t, generate.Options{Nodes: 500}), MaxEdges: 50})
	want := fault.Bound{Name: "edges", Value: 50, Setting: "--max-edges"}
	if got := servers[0].limitOf("POST /sample", request); got != want {
		t.Errorf("a server's own limit: got %+v, want %+v", got, want)
	}

	want.Server = servers[1].URL()
	generous := start(t, Config{Data: servers[0].config.Data, Part: []int{0}, Peers: []string{want.Server}})
	if got := generous.limitOf("POST /sample", request); got != want {
		t.Errorf("a peer's limit: got %+v, want %+v", got, want)
	}
	gateway := start(t, Config{Data: generous.URL(), NoMap: true})
	if got := gateway.limitOf("POST /sample", request); got.Server == "" || got.Value != 50 || got.Setting != want.Setting {
		t.Errorf("through a gateway: got %+v, want %+v", got, want)
	}

	src, err := client.Connect(t.Context(), start(t, Config{Data: servers[0].config.Data, MaxSeeds: 2}).URL(), client.Options{NoMap: true})
	if err != nil {
		t.Fatal(err)
	}
	defer src.Close()
	_, err = src.Sample(t.Context(), &source.Request{Seeds: sampler.Nodes(1, 2, 3), Layers: []sampler.Layer{sampler.Full()}})
	if got, ok := source.LimitOf(err); !ok || got.Name != "seeds" || got.Value != 2 || got.Setting != "--max-seeds" || got.Server == "" {
		t.Errorf("in Go: got %+v from %v", got, err)
	}
}

func TestATruncatedFileIsNamedAndEndsReadiness(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows refuses to shorten a mapped file")
	}
	// Within the last page there is no memory fault: the lost bytes read as zeros.
	for name, kept := range map[string]func(int64) int64{"all": func(int64) int64 { return 0 }, "four bytes": func(n int64) int64 { return n - 4 }} {
		t.Run(name, func(t *testing.T) {
			s := start(t, Config{Data: harness.Generate(t, generate.Options{Nodes: 2000})})
			waitFor(t, func() bool { return s.do("GET /readyz", "").status == 200 })
			paths, _ := filepath.Glob(filepath.Join(s.config.Data, "part-0", "*in.neighbors"))
			info, _ := os.Stat(paths[0])
			if err := os.Truncate(paths[0], kept(info.Size())); err != nil {
				t.Fatal(err)
			}
			if name == "all" {
				s.expect(500, "corrupt_data: "+paths[0], "POST /sample", smallRequest)
			}
			s.expect(503, paths[0], "GET /readyz", "")
			s.expect(500, "corrupt_data: "+paths[0], "POST /sample", smallRequest)
			s.expect(200, "hopfeed_ready 0", "GET /metrics", "")
		})
	}
}
