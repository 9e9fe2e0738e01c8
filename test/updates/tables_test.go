package updates

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/test/harness"
)

func TestTablesGrowWithTheNodes(t *testing.T) {
	for _, prefix := range []string{"", "n"} {
		t.Run("ids like "+prefix+"1", func(t *testing.T) {
			t.Parallel()
			broker, _ := fakeBroker(t)
			cluster := harness.Serve(t, importRing(t, prefix, 2), following(broker, 2, "--mutable", "feat"))
			a, b := cluster.Servers[0], cluster.Servers[1]
			ids := func(numbers ...int) string {
				var each []string
				for _, n := range numbers {
					if each = append(each, fmt.Sprint(prefix, n)); prefix != "" {
						each[len(each)-1] = fmt.Sprintf("%q", each[len(each)-1])
					}
				}
				return "[" + strings.Join(each, ",") + "]"
			}
			rows := func(table string, version int, numbers ...int) string {
				return fmt.Sprintf(`{"table": %q, "version": %d, "ids": %s}`, table, version, ids(numbers...))
			}
			push := func(table, op string, version int, data string, numbers ...int) string {
				return fmt.Sprintf(`{"op": %q, "data": %s, %s`, op, data, rows(table, version, numbers...)[1:])
			}
			expect(t, a, "PUT /tables/emb", `{"dtype": "float32", "shape": [], "init": {"name": "uniform", "seed": 3}, "optimizer": {"name": "sgd", "lr": 1}}`, 200)
			if prefix == "" { // these ids are no nodes yet
				expect(t, a, "PUT /tables/early", `{"dtype": "int64", "shape": []}`, 200)
				expect(t, a, "POST /push", push("early", "assign", 0, "[1,2,3,4]", 40, 41, 42, 43), 200)
			}
			expect(t, a, "POST /update", `{"nodes": {"ids": `+ids(40, 41, 42, 43)+`, "data": {"feat": [40, 41, 42, 43]}}}`, 200)
			if prefix == "" {
				expect(t, b, "POST /pull", rows("early", 1, 40, 41, 42, 43), 200, "[1,2,3,4]")
			}
			initial := decode[struct{ Data []float32 }](t, expect(t, b, "POST /pull", rows("emb", 1, 40, 41), 200)).Data
			if initial[0] == initial[1] || initial[0] == 0 {
				t.Fatalf("the initial values are %v", initial)
			}
			expect(t, b, "POST /push", push("emb", "gradient", 1, "[-1,-1,5]", 40, 41, 42), 200)
			expect(t, b, "POST /push", push("feat", "add", 1, "[0.25,0.25]", 40, 41), 200)
			expect(t, b, "POST /update", `{"remove_nodes": `+ids(42)+`}`, 200)
			expect(t, a, "POST /push", push("emb", "assign", 2, "[1]", 42), 400, "has been removed")
			expect(t, a, "POST /push", push("emb", "gradient", 2, "[1]", 42), 200)

			// The extra node takes the row that node 40 has in the next version.
			scored := `{"seeds": ` + ids(50) + `, "fanouts": [1], "rng_seed": 1, "features": ["feat", "emb"], `
			added := `{"nodes": {"ids": ` + ids(50) + `, "data": {"feat": [50]}}}`
			_, before, _ := strings.Cut(expect(t, b, "POST /sample", scored+`"version": 0, "extra": `+added+"}", 200), `"nodes"`)
			expect(t, b, "POST /update", added, 200)
			expect(t, a, "POST /sample", scored+`"version": 3}`, 200, before)

			a.Kill()
			b.Kill()
			cluster.Start()
			checkpoint := filepath.Join(t.TempDir(), "emb")
			expect(t, a, "GET /info?version=3", "", 200)
			harness.Hopfeed(t, "table", "checkpoint", "--at", a.URL, "emb", checkpoint)
			harness.Hopfeed(t, "table", "restore", "--at", a.URL, "copy", checkpoint)
			expect(t, a, "GET /tables/copy", "", 200, `"stored":2`)
			exported := filepath.Join(t.TempDir(), "feat.npy")
			harness.Hopfeed(t, "table", "export", "--at", a.URL, "feat", exported)
			if data, _ := os.ReadFile(exported); !bytes.HasSuffix(data, blocks.TensorOf([]float64{15.5, 40.25, 41.25, 0, 43, 50}).Data) {
				t.Errorf("the export is %q", data)
			}
			for _, s := range cluster.Servers {
				expect(t, s, "POST /pull", rows("feat", 2, 40, 41, 43, 1), 200, "[40.25,41.25,43,1.5]")
				expect(t, s, "POST /pull", rows("emb", 1, 42), 200)
				expect(t, s, "POST /pull", rows("emb", 2, 42), 400, "has been removed")
				for _, table := range []string{"emb", "copy"} {
					expect(t, s, "POST /pull", rows(table, 2, 40, 41), 200, fmt.Sprintf("[%v,%v]", initial[0]+1, initial[1]+1))
				}
			}
		})
	}
}
