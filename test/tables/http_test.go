package tables

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"example.com/hopfeed/client"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/net/cluster"
	"example.com/hopfeed/server"
	"example.com/hopfeed/table"
	"example.com/hopfeed/test/harness"
)

// Each line is a request, a status and a piece of the reply. They go to the servers in turn.
const conversation = `
PUT /tables/emb {"dtype":"float32","shape":[2],"optimizer":{"name":"sgd","lr":0.5}} => 200 "kind":"sharded"
PUT /tables/emb {"dtype":"float32","shape":[2],"optimizer":{"name":"sgd","lr":0.5}} => 200 "durable":false
PUT /tables/emb {"dtype":"float32","shape":[2],"optimizer":{"name":"sgd","lr":0.1}} => 409 another spec
PUT /tables/x {"dtype":"float32","shape":[2],"colour":1} => 400 colour
PUT /tables/x {"dtype":"float32"} => 400 shape
PUT /tables/a/b {"dtype":"float32","shape":[2]} => 400 no table name
PUT /tables/..%2Fx {"dtype":"float32","shape":[2]} => 404 no route
PUT /tables/%2Fx {"dtype":"float32","shape":[2]} => 400 no table name
DELETE /tables/a/../emb => 400 no table name
POST /push {"table":"emb","op":"add","ids":[8,3,9007199254740993],"data":[1,2,3,4,5,6]} => 200 "accepted":true
POST /push {"table":"emb","op":"add","ids":[8],"data":[[1,1]]} => 200 "repeated":false
POST /push {"table":"emb","op":"add","ids":[8],"data":[[1,1]]} => 200 "repeated":false
POST /push {"table":"emb","op":"add","ids":[3,8],"data":[1,1,0,0],"client":"c","seq":0} => 200 "repeated":false
POST /push {"table":"emb","op":"add","ids":[3,8],"data":[1,1,0,0],"client":"c","seq":0} => 200 "repeated":true
POST /pull {"table":"emb","ids":[8,3,9007199254740993,9007199254740992]} => 200 {"dtype":"float32","shape":[4,2],"data":[3,4,4,5,5,6,0,0]}
PATCH /tables/emb {"lr":2} => 200 "lr":2
PATCH /tables/emb {"lr":"NaN"} => 400 lr
POST /push {"table":"emb","op":"gradient","ids":[8,8],"data":{"dtype":"float32","shape":[2,2],"data":[1,1,1,0]}} => 200 "step":1
POST /push {"table":"emb","op":"delete","ids":[3]} => 200 "accepted":true
POST /push {"table":"emb","op":"add","ids":[],"data":[]} => 200 "accepted":true
POST /pull {"table":"emb","ids":[]} => 200 {"dtype":"float32","shape":[0,2],"data":[]}
POST /push {"table":"emb","op":"gradient","ids":[8,3],"data":[1,1,1,"NaN"]} => 400 id 3 holds NaN
POST /push {"table":"emb","op":"add","ids":[8],"data":[1,1e300]} => 400 out of range
POST /push {"table":"emb","op":"add","ids":[8],"data":[1,1,1]} => 400 need shape [1 2]
POST /push {"table":"emb","op":"add","ids":[8],"data":{"dtype":"int32","shape":[1,2],"data":[1,1]}} => 400 dtype int32
POST /push {"table":"emb","op":"add","ids":[8],"data":[1,1],"dtype":"float64"} => 400 dtype float64
POST /push {"table":"emb","op":"add","ids":[8]} => 400 data is missing
POST /push {"table":"emb","op":"add","data":[1,1]} => 400 ids
POST /push {"table":"emb","op":"add","ids":[8],"data":[1,1],"client":"c"} => 400 seq
POST /push {"table":"emb","op":"add","ids":[8],"data":[1,1],"worker":0} => 400 not synchronous
POST /push {"table":"none","op":"add","ids":[8],"data":[1,1]} => 404 unknown table
POST /push {"table":"fixed","op":"add","ids":[0],"data":[1]} => 400 --mutable fixed
POST /pull {"table":"emb","ids":[8,3]} => 200 "data":[-1,2,0,0]
POST /push {"table":"feat","op":"assign","ids":[1000],"data":[7,7]} => 200 "accepted":true
POST /sample {"seeds":[0],"fanouts":[1],"features":["feat"]} => 200 "data":[5,-5,7,7]
POST /sample {"seeds":[0,77],"fanouts":[1],"features":["fixed"],"overlay":["h"]} => 200 "data":[5,70,6]
POST /pull {"table":"fixed","ids":[77,0],"overlay":["h"]} => 200 "data":[70,5]
POST /pull {"table":"fixed","ids":[77]} => 400 unknown id 77
POST /owned {"part":1} => 200 {"ids":[
POST /owned {"part":2} => 400 unknown part 2
PUT /tables/wide {"dtype":"float64","shape":[100000000]} => 200 "stored":0
POST /pull {"table":"wide","ids":[1,2,3]} => 413 --max-bytes
DELETE /tables/emb => 200 {}
GET /tables/emb => 404 unknown table
PUT /tables/emb {"dtype":"int64","shape":[]} => 200 "shape":[]
POST /push {"table":"emb","op":"assign","ids":[1],"data":[9007199254740993]} => 200 "accepted":true
POST /push {"table":"emb","op":"assign","ids":[1],"data":[1.5]} => 400 1.5
POST /pull {"table":"emb","ids":[1]} => 200 "data":[9007199254740993]
GET /tables => 200 {"tables":[{"name":"emb"
PUT /tables/w {"dtype":"float32","shape":[2],"rows":1,"optimizer":{"name":"sgd","lr":0.1},"sync":{"workers":3,"backup":1,"timeout":0.05}} => 200 "kind":"synchronous"
POST /push {"table":"w","op":"gradient","ids":[0],"data":[1,1],"worker":0,"step":0} => 200 {"accepted":true,"repeated":false,"step":0}
POST /pull {"table":"w","ids":[0],"min_step":1} => 409 workers [1 2]
POST /push {"table":"w","op":"gradient","ids":[0],"data":[3,3],"worker":2,"step":0} => 200 {"accepted":true,"repeated":false,"step":1}
POST /push {"table":"w","op":"gradient","ids":[0],"data":[9,9],"worker":1,"step":0} => 200 {"accepted":false,"repeated":false,"step":1}
POST /push {"table":"w","op":"gradient","ids":[0],"data":[1,1],"worker":0,"step":0} => 200 {"accepted":true,"repeated":true,"step":1}
POST /push {"table":"w","op":"gradient","ids":[0],"data":[1,1]} => 400 needs worker and step
POST /push {"table":"w","op":"gradient","ids":[0],"data":[1,1],"worker":0,"step":5} => 409 step 5 is in the future
POST /push {"table":"w","op":"leave","worker":1} => 200 "accepted":true
POST /pull {"table":"w","ids":[0],"min_step":1} => 200 {"dtype":"float32","shape":[1,2],"data":[-0.2,-0.2],"step":1}
GET /tables/w => 200 "dropped":1
POST /peer/table nonsense! => 400 table message
`

func TestTheRoutesInJSON(t *testing.T) {
	t.Setenv("HOPFEED_SHM_DIR", t.TempDir())
	hostWith(t, "h", "fixed", ints(77), 1, 70)
	cluster := harness.Serve(t, save(t, ring(), 2), harness.Options{Parts: 2, Args: []string{"--mutable", "feat"}})
	lines := strings.Split(strings.TrimSpace(conversation), "\n")
	for i, line := range lines {
		fields := regexp.MustCompile(`^(\S+) (\S+) (.*?) ?=> (\d+) (.*)$`).FindStringSubmatch(line)
		status, reply, err := cluster.Servers[i%2].Do(fields[1], fields[2], fields[3])
		if err != nil || fmt.Sprint(status) != fields[4] || !bytes.Contains(reply, []byte(fields[5])) {
			t.Errorf("%s\ngot %d %s (%v)", line, status, reply, err)
		}
	}
	if output := cluster.Servers[0].Output(); !strings.Contains(output, "in memory only") {
		t.Errorf("a server without --state said: %s", output)
	}

	var start struct{ Cursor string }
	check(t, json.Unmarshal(cluster.Servers[0].Post("/changes", `{"table":"emb"}`), &start))
	poll := func(table string) <-chan string {
		replies := make(chan string, 1)
		go func() {
			_, reply, _ := cluster.Servers[1].Do("POST", "/changes", `{"table":"`+table+`","wait":60,"cursor":"`+start.Cursor+`"}`)
			replies <- string(reply)
		}()
		return replies
	}
	waiting := poll("emb")
	cluster.Servers[0].Post("/push", `{"table":"emb","op":"add","ids":[4],"data":[1],"client":"me","seq":1}`)
	if reply := <-waiting; !strings.Contains(reply, `"lost":false,"changes":[{"op":"add","ids":[4],"client":"me"}]`) {
		t.Errorf("the long poll got %s", reply)
	}
	if reply := <-poll("wide"); !strings.Contains(reply, `"lost":true,"changes":[]`) {
		t.Errorf("a cursor from another life got %s", reply)
	}
}

func TestTheRoutesInMessagePack(t *testing.T) {
	cluster := harness.Serve(t, save(t, ring(), 2), harness.Options{})
	type object = map[string]any
	send := func(method, path string, body object) (reply object) {
		request := must(http.NewRequest(method, cluster.URL()+path, bytes.NewReader(must(msgpack.Marshal(body))(t))))(t)
		request.Header.Set("Content-Type", "application/msgpack")
		response := must(http.DefaultClient.Do(request))(t)
		defer response.Body.Close()
		if check(t, msgpack.NewDecoder(response.Body).Decode(&reply)); response.StatusCode != http.StatusOK {
			t.Fatalf("%s: %v", path, reply)
		}
		return reply
	}
	const width = 5000
	send("PUT", "/tables/w", object{
		"dtype": "float32", "shape": []int{width}, "rows": 1, "optimizer": object{"name": "sgd", "lr": 1}, "sync": object{"workers": 1},
	})
	gradient, want := make([]float32, width), make([]float32, width)
	for i := range gradient {
		gradient[i], want[i] = float32(i+1), float32(-3*(i+1))
	}
	raw := rawslice.Bytes(gradient)
	for step, data := range []any{gradient, raw, object{"dtype": "float32", "shape": []int{1, width}, "data": raw}} {
		send("POST", "/push", object{"table": "w", "op": "gradient", "ids": []int{0}, "data": data, "worker": 0, "step": step})
	}
	reply := send("POST", "/pull", object{"table": "w", "ids": []int{0}, "min_step": 3})
	if data, _ := reply["data"].([]byte); !bytes.Equal(data, rawslice.Bytes(want)) || fmt.Sprintln(reply["dtype"], reply["shape"], reply["step"]) != "float32 [1 5000] 3\n" {
		t.Errorf("got %s of shape %v at step %v", reply["dtype"], reply["shape"], reply["step"])
	}
}

func TestAReadOnlyTokenChangesNoTable(t *testing.T) {
	const writer, reader = "token-of-the-writer-0123456789", "token-of-the-reader-0123456789"
	tokens := filepath.Join(t.TempDir(), "tokens")
	check(t, os.WriteFile(tokens, []byte("read-write "+writer+"\nread-only "+reader+"\n"), 0o600))
	url := harness.Serve(t, save(t, ring(), 1), harness.Options{Args: []string{"--token-file", tokens}}).URL()
	connect(t, url, client.Options{Token: writer}).create("t", embeddings("sgd"))
	u := connect(t, url, client.Options{Token: reader})
	before := u.pull("t", ints(1))
	_, pushed := u.Push(u.ctx, change("t", table.Add, ints(1), 1, 1))
	_, created := u.CreateTable(u.ctx, "u", floats())
	for _, err := range []error{pushed, created, u.SetLearningRate(u.ctx, "t", 1), u.DropTable(u.ctx, "t")} {
		refused(t, err, "token")
	}
	for _, route := range []string{"POST /push", "PUT /tables/u", "PATCH /tables/t", "DELETE /tables/t"} {
		method, path, _ := strings.Cut(route, " ")
		servers := must(cluster.Discover(u.ctx, url, cluster.Options{Token: reader}))(t)
		refused(t, servers.Do(u.ctx, &cluster.Call{Method: method, Path: path}), "token")
		_, _ = servers.Close(), servers.Graph().Close()
	}
	u.expect(u.pull("t", ints(1)), before...)
}

func TestAReloadNeverDropsATable(t *testing.T) {
	s := must(server.New(t.Context(), server.Config{Data: save(t, ring(), 1), Listen: "127.0.0.1:0", Log: io.Discard}))(t)
	served := make(chan error)
	go func() { served <- s.Serve(t.Context()) }()
	t.Cleanup(func() { check(t, <-served) })
	check(t, s.Reload(t.Context()))
	u := connect(t, s.URL(), client.Options{})
	u.create("t", floats())
	refused(t, s.Reload(t.Context()), "tables")
	u.expect(u.pull("t", ints(1)), 0)
}
