package tables

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"example.com/hopfeed/client"
	"example.com/hopfeed/future"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/table"
	"example.com/hopfeed/test/harness"
)

var kills = flag.Int("kills", 6, "how many times each test of crashes kills a server")

// lossyLink forwards to a server, and hangs up in place of passing on every n-th receipt of a push.
func lossyLink(t *testing.T, target string, n int64) (address string, lost *atomic.Int64) {
	listener := must(net.Listen("tcp", harness.FreeAddress(t)))(t)
	t.Cleanup(func() { _ = listener.Close() })
	var receipts atomic.Int64
	lost = new(atomic.Int64)
	carry := func(near net.Conn) {
		defer near.Close()
		far, err := net.Dial("tcp", target)
		if err != nil {
			return
		}
		defer far.Close()
		go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
		for buffer := make([]byte, 64<<10); err == nil; {
			var size int
			size, err = far.Read(buffer)
			if bytes.Contains(buffer[:size], []byte(`"accepted":true`)) && receipts.Add(1)%n == 0 {
				lost.Add(1)
				return
			}
			_, _ = near.Write(buffer[:size])
		}
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go carry(near)
		}
	}()
	return listener.Addr().String(), lost
}

// serveLossy starts a cluster with state in which every server is reached through a lossy link.
func serveLossy(t *testing.T, parts int, every int64, args ...string) (cluster *harness.Cluster, url string, lost *atomic.Int64) {
	cluster = harness.NewCluster(t, save(t, ring(), parts), harness.Options{Parts: parts, State: true, Args: args})
	var links []string
	for _, server := range slices.Backward(cluster.Servers) {
		url, lost = lossyLink(t, server.Address, every)
		links = append(links, url)
	}
	for _, server := range cluster.Servers {
		if i := slices.Index(server.Command, "--peers"); i >= 0 {
			server.Command[i+1] = strings.Join(links, ",")
		}
	}
	cluster.Start()
	return cluster, "http://" + url, lost
}

// whileKilling runs workers until servers have been killed often enough, at random moments, with
// some progress between one kill and the next.
func whileKilling(t *testing.T, cluster *harness.Cluster, workers int, work func(worker int, more func() bool)) {
	var progress atomic.Int64
	var stop atomic.Bool
	var running sync.WaitGroup
	for worker := range workers {
		running.Go(func() {
			work(worker, func() bool {
				progress.Add(1)
				return !stop.Load()
			})
		})
	}
	defer running.Wait()
	defer stop.Store(true)
	random := rand.New(rand.NewPCG(6, 7))
	for range *kills {
		goal := progress.Load() + 40
		harness.Eventually(t, func() error {
			if progress.Load() < goal && !t.Failed() {
				return errors.New("the workers are stuck")
			}
			return nil
		})
		time.Sleep(time.Duration(random.IntN(5000)) * time.Microsecond)
		server := cluster.Servers[random.IntN(len(cluster.Servers))]
		server.Kill()
		server.Start()
	}
}

func TestEightClientsAddOneAThousandTimesWithRepliesLost(t *testing.T) {
	_, url, lost := serveLossy(t, 1, 101, "--no-sync")
	reader := connect(t, url, client.Options{})
	reader.create("count", floats())
	var running sync.WaitGroup
	for range 8 {
		u := connect(t, url, client.Options{})
		running.Go(func() {
			for range 1000 {
				u.PushAsync(u.ctx, change("count", table.Add, ints(7), 1))
			}
			if err := u.Close(); err != nil { // without a wait, as a worker that exits
				t.Error(err)
			}
		})
	}
	running.Wait()
	if reader.expect(reader.pull("count", ints(7)), 8000); lost.Load() < 50 {
		t.Errorf("only %d replies were lost", lost.Load())
	}
}

type rowAction struct {
	op    table.Op // empty for a pull
	id    int64
	value float32
}

var rowModel = porcupine.Model{
	Partition: func(history []porcupine.Operation) (rows [][]porcupine.Operation) {
		places := map[int64]int{}
		for _, operation := range history {
			id := operation.Input.(rowAction).id
			if _, seen := places[id]; !seen {
				places[id], rows = len(rows), append(rows, nil)
			}
			rows[places[id]] = append(rows[places[id]], operation)
		}
		return rows
	},
	Init: func() any { return float32(0) },
	Step: func(state, input, output any) (bool, any) {
		switch action := input.(rowAction); action.op {
		case table.Assign:
			return true, action.value
		case table.Add:
			return true, state.(float32) + action.value
		case table.Delete:
			return true, float32(0)
		default:
			return output == state, state
		}
	},
}

func TestHistoriesAreLinearizableThroughKillsAndLostReplies(t *testing.T) {
	const workers, width = 4, 256
	cluster, url, lost := serveLossy(t, 2, 13, "--table-log-bytes", "64KiB") // some kills land in a snapshot
	users, histories, counted := make([]user, workers), make([][]porcupine.Operation, workers), make([]float32, workers)
	for i := range users {
		users[i] = connect(t, url, client.Options{})
	}
	users[0].create("t", floats(width))
	counters, began := allNodes().Slice(4, 12), time.Now()
	whileKilling(t, cluster, workers, func(w int, more func() bool) {
		u, random := users[w], rand.New(rand.NewPCG(1, uint64(w)))
		for more() {
			first := random.IntN(3)
			ids, value := allNodes().Slice(first, first+2), float32(random.IntN(1000))
			op := []table.Op{"", "", "", table.Add, table.Add, table.Assign, table.Delete}[random.IntN(7)]
			var rows table.Rows
			var err error
			called := time.Since(began)
			switch op {
			case "":
				rows, err = u.Pull(u.ctx, table.Pull{Table: "t", IDs: ids})
			case table.Delete:
				_, err = u.Push(u.ctx, change("t", op, ids))
			default:
				_, err = u.Push(u.ctx, change("t", op, ids, slices.Repeat([]float32{value}, 2*width)...))
			}
			if err != nil {
				t.Error(err)
				return
			}
			for i, id := range ids.Ints {
				operation := porcupine.Operation{ClientId: w, Input: rowAction{op, id, value}, Call: int64(called), Return: int64(time.Since(began))}
				if op == "" {
					row := rows.Float32s()[i*width:][:width]
					if operation.Output = row[0]; slices.Min(row) != slices.Max(row) {
						t.Errorf("row %d is torn", id)
					}
				}
				histories[w] = append(histories[w], operation)
			}
			// An assignment can hide a lost push from the history; these rows hide none.
			u.PushAsync(u.ctx, change("t", table.Add, counters, slices.Repeat([]float32{1}, width*counters.Len())...))
			counted[w]++
		}
	})
	var total float32
	for w, u := range users {
		check(t, u.Flush(u.ctx))
		total += counted[w]
	}
	for _, server := range cluster.Servers {
		server.Kill()
	}
	cluster.Start()
	if got := users[0].pull("t", counters); slices.Min(got) != total || slices.Max(got) != total {
		t.Errorf("%v pushes were acknowledged, and the rows count %v to %v", total, slices.Min(got), slices.Max(got))
	}
	history := slices.Concat(histories...)
	t.Logf("%d operations on rows, %d kills, %d replies lost on one link", len(history), *kills, lost.Load())
	if result := porcupine.CheckOperationsTimeout(rowModel, history, harness.Patience); result != porcupine.Ok || lost.Load() == 0 {
		t.Errorf("the history is %s", result)
	}
}

func TestNoStepIsAppliedTwiceOrShortThroughKillsAndLostReplies(t *testing.T) {
	const workers, backup = 4, 2
	cluster, url, _ := serveLossy(t, 1, 13, "--table-log-bytes", "4KiB")
	spec := parameters(workers, backup)
	spec.Shape = []int{workers}
	u := connect(t, url, client.Options{})
	u.create("w", spec)
	// Each worker's gradient moves only its own element, by one for each step that takes it.
	var accepted, dropped [workers]int64
	whileKilling(t, cluster, workers, func(w int, more func() bool) {
		gradient := make([]float32, workers)
		gradient[w] = -(workers - backup)
		for step := int64(0); more(); {
			src, err := client.Connect(u.ctx, url, client.Options{Patience: harness.Patience}) // it dies and comes back
			for i := 0; i < 10 && err == nil && more(); i++ {
				var rows table.Rows
				pulling, cancel := context.WithTimeout(u.ctx, 200*time.Millisecond) // the others may have stopped
				rows, err = src.Pull(pulling, table.Pull{Table: "w", IDs: ints(0), MinStep: step})
				if cancel(); errors.Is(err, context.DeadlineExceeded) {
					err = nil
					continue
				}
				var sum float32
				for _, taken := range rows.Float32s() {
					sum += taken
				}
				if err == nil && sum != float32(rows.Step*(workers-backup)) {
					t.Errorf("step %d has the parameters %v", rows.Step, rows.Float32s())
				}
				push := change("w", table.Gradient, ints(0), gradient...)
				push.Worker, push.Step, step = w, rows.Step, rows.Step+1
				receipt, failure := src.Push(u.ctx, push)
				if err = errors.Join(err, failure); receipt.Accepted {
					accepted[w]++
				} else {
					dropped[w]++
				}
			}
			if err != nil {
				t.Error(err)
				return
			}
			_ = src.Close()
		}
	})
	info, taken := must(u.Table(u.ctx, "w"))(t), u.pull("w", ints(0))
	for w, report := range info.Workers {
		if waiting := accepted[w] - int64(taken[w]); report.Accepted != accepted[w] || report.Dropped != dropped[w] || waiting < 0 || waiting > 1 {
			t.Errorf("worker %d was told %d accepted and %d dropped; the server has %+v and applied %v", w, accepted[w], dropped[w], report, taken[w])
		}
	}
	if info.Step < int64(*kills) {
		t.Errorf("only %d steps closed", info.Step)
	}
}

func TestPushesToADeadServerAreBoundedAndReported(t *testing.T) {
	cluster := harness.Serve(t, save(t, ring(), 1), harness.Options{Links: true})
	u := connect(t, cluster.URL(), client.Options{Patience: 100 * time.Millisecond, MaxPendingBytes: 10 * (8 + 4)})
	u.create("t", floats())
	cluster.Servers[0].Link.Cut()
	var pushes []*future.Future[table.Receipt]
	for range 10 {
		pushes = append(pushes, u.PushAsync(u.ctx, change("t", table.Add, ints(1), 1)))
	}
	brief, cancel := context.WithTimeout(u.ctx, 10*time.Millisecond)
	defer cancel()
	if _, err := u.PushAsync(brief, change("t", table.Add, ints(1), 1)).Wait(u.ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a push past the bound got %v", err)
	}
	pushes[5].Cancel()
	if _, err := pushes[5].Wait(u.ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("a withdrawn push got %v", err)
	}
	cluster.Servers[0].Kill()
	cluster.Servers[0].Link.Mend()
	refused(t, u.Close(), "11 of the asynchronous pushes failed", cluster.Servers[0].Address)
}

func TestAMutableColumnIsNeverReadFromAReplicaOrACache(t *testing.T) {
	cluster := harness.NewCluster(t, save(t, ring(), 2), harness.Options{Parts: 2, Replicas: 1})
	for _, server := range cluster.Servers[:2] { // the replicas are not told
		server.Command = append(server.Command, "--mutable", "feat")
	}
	replica := cluster.Servers[3]
	cluster.Servers[2].Start() // first, so that they find no writer
	replica.Start()
	replica.WaitReady()
	cluster.Start()
	u := connect(t, replica.URL, client.Options{NoMap: true, CacheBytes: 1 << 20})
	request := &source.Request{Seeds: sampler.Nodes(allNodes().Ints...), Layers: []sampler.Layer{sampler.Fixed(0)}, Features: []string{"feat", "fixed"}}
	check(t, u.WarmCache(u.ctx, slices.Values([]*source.Request{request})))
	nines := slices.Repeat([]float32{9}, 2*numNodes)
	connect(t, cluster.URL(), client.Options{}).push("feat", table.Assign, allNodes(), nines...)
	if u.expect(must(u.Sample(u.ctx, request))(t).Feature("feat").Float32s(), nines...); u.Stats().CacheHits != numNodes {
		t.Errorf("the cache served %d rows; it should have those of the other column", u.Stats().CacheHits)
	}
	reply := replica.Post("/sample", `{"seeds":[-5000,-4000,-3000,-2000,-1000],"fanouts":[0],"features":["feat"]}`)
	if !bytes.Contains(reply, []byte("[9,9,9,9,9,9,9,9,9,9]")) {
		t.Errorf("the replica answers %s", reply)
	}
}

func TestTwoWritableServersOfOnePartAreRefused(t *testing.T) {
	cluster := harness.NewCluster(t, save(t, ring(), 1), harness.Options{Parts: 1, Replicas: 1})
	second := cluster.Servers[1]
	second.Command = slices.DeleteFunc(second.Command, func(word string) bool { return word == "--read-only" })
	cluster.Start()
	harness.Eventually(t, func() error {
		if _, reply, _ := second.Do("PUT", "/tables/t", `{"dtype":"float32","shape":[1]}`); !bytes.Contains(reply, []byte("--read-only")) {
			return errors.New(string(reply))
		}
		return nil
	})
}

func TestARestartedServerIsNotTakenForASecondWriter(t *testing.T) {
	cluster := harness.Serve(t, save(t, ring(), 2), harness.Options{Parts: 2, State: true})
	u := connect(t, harness.NewLink(t, cluster.Servers[0].Address).Address, client.Options{}) // a second address
	u.create("t", floats())
	for range 2 {
		cluster.Servers[0].Kill()
		gone, cancel := context.WithTimeout(u.ctx, 100*time.Millisecond)
		_, _ = u.Pull(gone, table.Pull{Table: "t", IDs: allNodes()})
		cancel()
		cluster.Start()
		for range 3 {
			u.push("t", table.Add, allNodes(), ones...)
		}
	}
	u.expect(u.pull("t", ints(node(0))), 6)
}

var ones = slices.Repeat([]float32{1}, numNodes)

func TestAClientFollowsATableThatAnotherHasReplaced(t *testing.T) {
	cluster := harness.Serve(t, save(t, ring(), 2), harness.Options{Parts: 2})
	admin, u := connect(t, cluster.URL(), client.Options{}), connect(t, cluster.URL(), client.Options{})
	for i, use := range []func(width int){
		func(width int) { u.expect(u.pull("t", allNodes()), make([]float32, width*numNodes)...) },
		func(width int) { u.push("t", table.Add, ints(1), make([]float32, width)...) },
		func(width int) { u.expect(u.pull("t", allNodes()), make([]float32, width*numNodes)...) },
		func(width int) {
			request := &source.Request{Seeds: sampler.Nodes(node(0)), Layers: []sampler.Layer{sampler.Fixed(0)}, Features: []string{"t"}}
			u.expect(must(u.Sample(u.ctx, request))(t).Feature("t").Float32s(), make([]float32, width)...)
		},
	} {
		admin.create("t", floats(i+1))
		use(i + 1)
		check(t, admin.DropTable(u.ctx, "t"))
	}
}
