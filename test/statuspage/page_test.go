// Package statuspage tests the server's status page in Chromium.
package statuspage

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/test/harness"
)

var screenshot = flag.String("screenshot", "", "save a picture of a busy cluster's page to this PNG file")

func TestPage(t *testing.T) {
	started := newBrowser(t)
	for name, test := range map[string]func(*testing.T, *browser){"hostile text": hostileText, "cluster": cluster, "token": token} {
		t.Run(name, func(t *testing.T) {
			b := &browser{t: t, session: started.session}
			test(t, b)
			if complaints := b.complaints(); len(complaints) > 0 {
				t.Errorf("the console has %q", complaints)
			}
			b.open("about:blank")
		})
	}
}

func hostileText(t *testing.T, b *browser) {
	const (
		user, relation = `<b>u`, `"><img src=x onerror=alert(1)>`
		column, split  = `</script><script>alert(2)</script>`, `<svg onload=alert(3)>&amp;`
		id             = `'"\</text><iframe src=x> 12345678901234567890`
		huge           = 9007199254740993
	)
	dir := t.TempDir()
	users := blocks.IDs{Text: []string{id, "__proto__"}}
	err := graph.Save(dir, graph.Data{
		Nodes: []graph.NodeData{{
			Type: user, IDs: users, Splits: map[string]blocks.IDs{split: users},
			Columns: blocks.Columns{{Name: column, Tensor: blocks.TensorOf([]float32{1, 2})}},
		}},
		Edges: []graph.EdgeData{{Type: user + ":" + relation + ":constructor", Src: users, Dst: blocks.IDs{Ints: []int64{huge, huge}}, Undirected: true}},
	})
	if err != nil {
		t.Fatal(err)
	}
	b.open(harness.Serve(t, dir, harness.Options{Parts: 1}).URL())
	b.expect("#types", user, relation, column, split)
	b.expect("#degrees", relation, "mean 2, largest 2")

	b.draw(id, "5, 5")
	b.expect("#outcome", "3 nodes and 4 edges")
	b.expect("#blocks title", user+" "+id, user+" __proto__", fmt.Sprint("constructor ", huge))
	if edges := len(b.texts("#blocks path")); edges != 4 {
		t.Errorf("%d edges are drawn", edges)
	}
	b.draw("<img src=x>", "1")
	b.expect("#outcome .bad", "<img src=x>")
	b.draw("", "0")
	b.expect("#outcome", "2 nodes and 0 edges")

	b.act("#type option:last-child", "click", "")
	b.draw(fmt.Sprint(huge), "-1")
	b.expect("#outcome", "3 nodes and 2 edges")
	b.draw(`1],"x":[`, "1")
	b.expect("#outcome .bad", "not a whole number")
	if injected := b.texts("b, img, iframe, main script, [onload], [onerror]"); len(injected) > 0 {
		t.Errorf("text has become %d elements", len(injected))
	}
}

func cluster(t *testing.T, b *browser) {
	g := harness.Open(t, harness.Generate(t, generate.Options{Nodes: 20_000}))
	servers := harness.Serve(t, harness.Partition(t, g, 2, partition.WriteOptions{}), harness.Options{Parts: 2, Replicas: 1}).Servers
	first := servers[0]
	const weights = `{"dtype": "float32", "shape": [2], "rows": 1, "optimizer": {"name": "sgd", "lr": 0.1}, "sync": {"workers": 3, "backup": 1}}`
	if status, reply, err := first.Do("PUT", "/tables/weights", weights); err != nil || status >= 300 {
		t.Fatalf("%d %s %v", status, reply, err)
	}
	for push := range 3 * 8 {
		first.Post("/push", fmt.Sprintf(`{"table": "weights", "op": "gradient", "ids": [0], "data": [1, 1], "step": %d, "worker": %d}`, push/3, push%3))
	}

	b.open(first.URL)
	b.expect("#state.good", "ready")
	b.expect("#identity", "20,000 nodes")
	b.expect("#parts td", strings.TrimPrefix(servers[3].URL, "http://")+"|read-only|● up", "(this one)|writable|● up")
	if rows := b.texts("#parts tr"); len(rows) != 1+len(servers) {
		t.Errorf("%d servers are listed as %q", len(servers), rows)
	}
	b.expect("#tables td", "weights|synchronous|float32[2]", "0|8|0|0%", "2|0|8|100%", "straggler")
	b.expect("#live strong", "0|0|0|–|–|0|0")

	ctx, stop := context.WithCancel(t.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer stop()
	load.Go(func() {
		for ctx.Err() == nil {
			_, _, _ = first.Do("POST", "/sample", `{"split": "valid", "fanouts": [10, 5]}`) // the page shows any failure
			time.Sleep(10 * time.Millisecond)
		}
	})
	harness.Eventually(t, func() error {
		if figures := b.texts("#live strong")[:5]; strings.Contains("|"+strings.Join(figures, "|")+"|", "|0|") || figures[3] == "–" {
			return fmt.Errorf("under load the page shows %q", figures)
		}
		return nil
	})
	b.draw("8, 3", "3, 2")
	b.expect("#blocks text", "seeds: 2")
	if *screenshot != "" {
		time.Sleep(20 * time.Second) // for the curves to fill
		if err := os.WriteFile(*screenshot, b.wholePage(), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	stop()
	b.draw("8", "-1, -1, -1")
	b.expect("#blocks text", "48 of ")

	servers[1].Kill()
	servers[3].Kill()
	b.expect("#parts .bad", "down")
	b.expect("#state.bad", "not ready", "part 1")
	first.Kill()
	b.expect("#state.bad", "no answer")
}

func token(t *testing.T, b *browser) {
	const secret = "a-token-for-reading-only"
	t.Setenv("HOPFEED_READ_TOKEN", secret)
	url := harness.Serve(t, harness.Generate(t, generate.Options{Nodes: 100}), harness.Options{Parts: 1}).URL()
	b.open(strings.Replace(url, "//", "//anyone:"+secret+"@", 1))
	b.expect("#state.good", "ready")
	b.draw("", "2")
	b.expect("#blocks text", "seeds: 2")
}
