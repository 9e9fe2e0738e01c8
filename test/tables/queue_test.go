package tables

import (
	"context"
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/client"
	"example.com/hopfeed/future"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/table"
	"example.com/hopfeed/test/harness"
)

var failureCount = regexp.MustCompile(`^(\d+) of the asynchronous pushes failed`)

// flush returns the number of failures that Flush reports.
func (u user) flush() int {
	err := u.Flush(u.ctx)
	if err == nil {
		return 0
	}
	return must(strconv.Atoi(failureCount.FindStringSubmatch(err.Error())[1]))(u.t)
}

// Python runs the same cases. Push number i adds 1 to row i.
func TestTheRulesOfThePushQueue(t *testing.T) {
	var cases []struct {
		Name    string
		Steps   []string
		Applied []bool
	}
	check(t, json.Unmarshal(must(os.ReadFile("../cases/pushes.json"))(t), &cases))
	dir := save(t, ring(), 1)
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			cluster := harness.Serve(t, dir, harness.Options{State: true, Args: []string{"--max-table-clients=1"}})
			server, u := cluster.Servers[0], connect(t, cluster.URL(), client.Options{Patience: 300 * time.Millisecond})
			u.create("a", floats())
			u.create("b", floats())
			var pushes []*future.Future[table.Receipt]
			var tables []string
			var hurried *future.Future[table.Receipt]
			reported := 0
			for _, step := range c.Steps {
				verb, name, _ := strings.Cut(step, " ")
				push := func(ctx context.Context, values ...float32) {
					pushes, tables = append(pushes, u.PushAsync(ctx, change(name, table.Add, ints(int64(len(pushes))), values...))), append(tables, name)
				}
				map[string]func(){
					"freeze": server.Freeze, "thaw": server.Thaw, "kill": server.Kill, "start": cluster.Start,
					"push":      func() { push(u.ctx, 1) },
					"misshapen": func() { push(u.ctx, 1, 1) },
					"withdraw":  func() { pushes[len(pushes)-1].Cancel() },
					"flush":     func() { reported += u.flush() },
					"forget":    func() { server.Post("/push", `{"table":"`+name+`","op":"delete","ids":[],"client":"other","seq":1}`) },
					"posthumous": func() {
						ended, cancel := context.WithCancel(u.ctx)
						cancel()
						push(ended, 1)
					},
					"hurried": func() {
						hurried = future.Go(u.ctx, func(ctx context.Context) (table.Receipt, error) {
							ctx, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
							defer cancel()
							return u.Push(ctx, change(name, table.Add, ints(-1), 1))
						})
						time.Sleep(100 * time.Millisecond) // for it to be first in line
					},
					"await": func() {
						_, err := hurried.Wait(u.ctx)
						refused(t, err, "deadline")
					},
				}[verb]()
			}
			reported += u.flush()
			for i, push := range pushes {
				_, err := push.Wait(u.ctx)
				if row := u.pull(tables[i], ints(int64(i)))[0]; c.Applied[i] && (err != nil || row != 1) || !c.Applied[i] && (err == nil || row != 0) {
					t.Errorf("push %d has left %v, with the error %v", i, row, err)
				}
				if err != nil {
					reported--
				}
			}
			if reported != 0 || u.flush() != 0 {
				t.Errorf("Flush has reported %d failures more than the futures", reported)
			}
		})
	}
}

var turmoilSeed = flag.Uint64("turmoil-seed", 1, "of TestEveryPushIsAppliedOnceOrReported")

func TestEveryPushIsAppliedOnceOrReported(t *testing.T) {
	const clients, pushesEach, width = 3, 300, 4
	dir := save(t, ring(), 2)
	cluster := harness.Serve(t, dir, harness.Options{Parts: 2, Replicas: 1, State: true, Args: []string{"--no-sync"}})
	request := &source.Request{Seeds: sampler.Nodes(allNodes().Ints...), Layers: []sampler.Layer{sampler.Fixed(1)}, Features: []string{"feat"}}
	want := must(open(t, dir, table.Options{}).Sample(t.Context(), request))(t).Feature("feat").Float32s()
	rowsOf := func(client, push int) blocks.IDs {
		first := int64(client*pushesEach+push) * width
		return ints(first, first+1, first+2, first+3)
	}

	var users []user
	var outcomes [clients][]*future.Future[table.Receipt]
	var running sync.WaitGroup
	for c := range clients {
		u, random := connect(t, cluster.Servers[c].URL, client.Options{NoMap: true}), rand.New(rand.NewPCG(*turmoilSeed, uint64(c)))
		u.create("t", floats())
		users = append(users, u)
		running.Go(func() {
			var async []*future.Future[table.Receipt]
			for len(outcomes[c]) < pushesEach {
				ctx, cancel := context.WithTimeout(u.ctx, time.Duration(random.IntN(2)*random.IntN(20_000))*time.Microsecond)
				push := change("t", table.Add, rowsOf(c, len(outcomes[c])), 1, 1, 1, 1)
				switch earlier := random.IntN(len(outcomes[c]) + 1); random.IntN(6) {
				case 0:
					_, err := u.Push(ctx, push)
					outcomes[c] = append(outcomes[c], future.Failed[table.Receipt](err))
				case 1, 2:
					async = append(async, u.PushAsync(ctx, push))
					outcomes[c] = append(outcomes[c], async[len(async)-1])
				case 3:
					if len(async) > 0 {
						async[len(async)-1].Cancel()
					}
				case 4:
					rows, err := u.Pull(ctx, table.Pull{Table: "t", IDs: rowsOf(c, earlier)})
					if err == nil && earlier < len(outcomes[c]) {
						checkPush(t, outcomes[c][earlier], rows.Float32s())
					}
				case 5:
					if batch, err := u.Sample(ctx, request); err == nil {
						u.expect(batch.Feature("feat").Float32s(), want...)
					}
				}
				cancel()
			}
			unreported := -u.flush()
			for _, push := range async {
				if _, err := push.Wait(u.ctx); err != nil {
					unreported++
				}
			}
			if unreported != 0 {
				t.Errorf("Flush has missed %d failures", unreported)
			}
		})
	}
	done := future.Go(t.Context(), func(context.Context) (any, error) { running.Wait(); return nil, nil })
	for random := rand.New(rand.NewPCG(*turmoilSeed, clients)); !done.Ready(); time.Sleep(20 * time.Millisecond) {
		server := cluster.Servers[random.IntN(len(cluster.Servers))]
		server.Freeze()
		time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
		server.Thaw()
	}
	failures := 0
	for c, u := range users {
		for i, outcome := range outcomes[c] {
			if !checkPush(t, outcome, u.pull("t", rowsOf(c, i))) {
				failures++
			}
		}
	}
	if t.Logf("%d pushes of %d were reported", failures, clients*pushesEach); failures == 0 || failures == clients*pushesEach {
		t.Error("so only one outcome was tried")
	}
}

// checkPush checks the rows to which a push has added 1, and returns whether it succeeded.
func checkPush(t *testing.T, push *future.Future[table.Receipt], rows []float32) bool {
	_, err := push.Wait(t.Context())
	if slices.Max(rows) > 1 || err == nil && slices.Min(rows) < 1 {
		t.Errorf("a push with the error %v has left %v", err, rows)
	}
	return err == nil
}
