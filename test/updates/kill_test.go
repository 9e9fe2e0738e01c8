package updates

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"example.com/hopfeed/test/harness"
)

var (
	kills     = flag.Int("kills", 6, "SIGKILLs in all, half of them of a single server and half in a cluster")
	killSeed  = flag.Uint64("kill-seed", 1, "chooses the victims and the moments")
	kafkaJars = flag.String("kafka-jars", "", "a folder with Kafka's jars, to run and kill a real broker")
)

const writers = 3

// entry is one update: a new node with edges to some of the imported ones. It may also remove the
// node of an earlier update.
type entry struct {
	node, removes int64
	targets       []int
	Version       int64
	FirstEdgeID   int64 `json:"first_edge_id"`
}

// sighting is the edges into one node, as a server has shown them.
type sighting struct {
	version int64
	target  int
	edges   string
}

// ledger is all that was acknowledged and all that was seen.
type ledger struct {
	t       *testing.T
	servers []*harness.Server

	mu        sync.Mutex
	entries   []entry
	sightings []sighting

	acknowledged, retries, compactions, cutShort atomic.Int64
}

func (l *ledger) write(ctx context.Context, writer int) {
	random := rand.New(rand.NewPCG(*killSeed, uint64(writer)))
	for seq := int64(1); ctx.Err() == nil; seq++ {
		e := entry{node: 100 + seq*writers + int64(writer)}
		var pairs, weights []string
		for range 1 + random.IntN(8) {
			e.targets = append(e.targets, random.IntN(importedNodes))
			pairs, weights = append(pairs, fmt.Sprintf("[%d,%d]", e.node, e.targets[len(pairs)])), append(weights, fmt.Sprint(seq))
		}
		// With "keep", an update that is applied twice is not refused, and shows in the edges.
		body := fmt.Sprintf(`{"client": "writer-%d", "seq": %d, "existing": "keep", "nodes": {"ids": [%d], "data": {"feat": [%[3]d.5]}}, "edges": {"pairs": [%s], "data": {"w": [%s]}}`,
			writer, seq, e.node, strings.Join(pairs, ","), strings.Join(weights, ","))
		if seq > 1 && random.IntN(4) > 0 {
			e.removes = e.node - writers
			body += fmt.Sprintf(`, "remove_nodes": [%d]`, e.removes)
		}
		for l.t.Context().Err() == nil {
			status, reply, err := l.servers[random.IntN(len(l.servers))].Do("POST", "/update", body+"}")
			if err == nil && status == 200 && json.Unmarshal(reply, &e) == nil {
				break
			} else if err == nil && status != 503 {
				l.t.Errorf("%s: %d %s", body, status, reply)
				return
			}
			l.retries.Add(1)
			time.Sleep(20 * time.Millisecond)
		}
		l.mu.Lock()
		l.entries = append(l.entries, e)
		l.mu.Unlock()
		l.acknowledged.Add(1)
		time.Sleep(time.Duration(random.IntN(10)) * time.Millisecond)
	}
}

// look notes what a server shows at a version, or with "null" at its latest.
func (l *ledger) look(s *harness.Server, target int, version any) error {
	body := fmt.Sprintf(`{"seeds": [%d], "fanouts": [-1], "edge_ids": true, "features": ["feat"], "version": %v}`, target, version)
	status, reply, err := s.Do("POST", "/sample", body)
	if err != nil || status == 503 {
		return errors.Join(err, errors.New(string(reply)))
	}
	var batch struct {
		Version int64
		Nodes   []int64
		Blocks  []struct {
			Indices []int
			EdgeIDs []int64 `json:"edge_ids"`
		}
		Features struct{ Feat struct{ Data []float64 } }
	}
	if status != 200 || json.Unmarshal(reply, &batch) != nil {
		l.t.Errorf("%s: %d %.300s", body, status, reply)
		return nil
	}
	var edges strings.Builder
	for i, index := range batch.Blocks[0].Indices {
		fmt.Fprintf(&edges, "%d:%d:%.1f ", batch.Blocks[0].EdgeIDs[i], batch.Nodes[index], batch.Features.Feat.Data[index])
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sightings = append(l.sightings, sighting{batch.Version, target, edges.String()})
	return nil
}

func (l *ledger) read(ctx context.Context) {
	for random := rand.New(rand.NewPCG(*killSeed, writers)); ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		// So many updates have been acknowledged that no restart may lack these versions.
		reached := l.acknowledged.Load()
		version := []any{"null", reached, random.Int64N(reached + 1)}[random.IntN(3)]
		_ = l.look(l.servers[random.IntN(len(l.servers))], random.IntN(importedNodes), version) // the server may be dead
	}
}

var compactedVersion = regexp.MustCompile(`"compacted_version":\d+`)

func (l *ledger) compact(ctx context.Context, s *harness.Server) {
	var last []byte
	for ; ctx.Err() == nil; time.Sleep(30 * time.Millisecond) {
		switch status, reply, err := s.Do("POST", "/compact", ""); {
		case err == nil && status == 200:
			if version := compactedVersion.Find(reply); !bytes.Equal(version, last) {
				last = version
				l.compactions.Add(1)
			}
		case err == nil:
			l.t.Errorf("POST /compact: %d %s", status, reply)
			return
		case !errors.Is(err, syscall.ECONNREFUSED):
			l.cutShort.Add(1)
		}
	}
}

// check replays the acknowledged updates, and compares every sighting with that.
func (l *ledger) check() {
	slices.SortFunc(l.entries, func(a, b entry) int { return cmp.Compare(a.Version, b.Version) })
	slices.SortFunc(l.sightings, func(a, b sighting) int { return cmp.Compare(a.version, b.version) })
	type edge struct{ id, src int64 }
	into, nextID, unchecked := make([][]edge, importedNodes), int64(importedNodes), l.sightings
	for i := range int64(importedNodes) {
		into[(i+1)%importedNodes] = []edge{{i, i}}
	}
	for version := int64(0); ; version++ {
		for ; len(unchecked) > 0 && unchecked[0].version == version; unchecked = unchecked[1:] {
			var want strings.Builder
			for _, e := range into[unchecked[0].target] {
				fmt.Fprintf(&want, "%d:%d:%[2]d.5 ", e.id, e.src)
			}
			if unchecked[0].edges != want.String() {
				l.t.Fatalf("at version %d, node %d had the edges\n%s\nand not\n%s", version, unchecked[0].target, unchecked[0].edges, &want)
			}
		}
		if int(version) == len(l.entries) {
			break
		}
		e := l.entries[version]
		if e.Version != version+1 || e.FirstEdgeID != nextID {
			l.t.Fatalf("after version %d and edge %d came %+v", version, nextID-1, e)
		}
		for target := range into {
			into[target] = slices.DeleteFunc(into[target], func(old edge) bool { return e.removes != 0 && old.src == e.removes })
		}
		for _, target := range e.targets {
			into[target], nextID = append(into[target], edge{nextID, e.node}), nextID+1
		}
	}
	if len(unchecked) > 0 {
		l.t.Fatalf("version %d was seen, but only %d updates were sent", unchecked[0].version, len(l.entries))
	}
}

// killDuringUpdates kills a server, or one time in five the broker, while updates and compactions run.
func killDuringUpdates(t *testing.T, cluster *harness.Cluster, broker *harness.Process) {
	l, random := &ledger{t: t, servers: cluster.Servers}, rand.New(rand.NewPCG(*killSeed, 99))
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	for writer := range writers {
		running.Go(func() { l.write(ctx, writer) })
	}
	running.Go(func() { l.read(ctx) })
	for _, s := range cluster.Servers {
		running.Go(func() { l.compact(ctx, s) })
	}
	awaitProgress := func() {
		wanted := l.acknowledged.Load() + 10
		harness.Eventually(t, func() error {
			if t.Failed() {
				t.FailNow()
			} else if l.acknowledged.Load() < wanted {
				return errors.New("no update is acknowledged")
			}
			return nil
		})
	}
	ofBroker := 0
	for i := range *kills / 2 {
		awaitProgress()
		time.Sleep(time.Duration(random.IntN(100_000)) * time.Microsecond)
		victim := cluster.Servers[random.IntN(len(cluster.Servers))].Process
		if broker != nil && i%5 == 0 {
			victim, ofBroker = broker, ofBroker+1
		}
		if !victim.Running() {
			t.Fatalf("%s has ended by itself", victim.Command[0])
		}
		victim.Kill()
		victim.Start()
		cluster.Start()
	}
	awaitProgress()
	stop()
	running.Wait()
	for _, s := range cluster.Servers {
		for target := range importedNodes {
			harness.Eventually(t, func() error { return l.look(s, target, len(l.entries)) })
		}
		expect(t, s, "GET /metrics", "", 200, fmt.Sprintf("hopfeed_live_version %d\n", len(l.entries)))
	}
	l.check()
	t.Logf("seed %d: %d kills, %d of them of the broker; %d updates after %d retries; %d compactions, and %d cut short; %d reads checked",
		*killSeed, *kills/2, ofBroker, len(l.entries), l.retries.Load(), l.compactions.Load(), l.cutShort.Load(), len(l.sightings))
}

func TestKillsOfASingleServerLoseNothing(t *testing.T) {
	t.Parallel()
	killDuringUpdates(t, harness.Serve(t, importRing(t, "", 1), harness.Options{State: true, Args: []string{"--live"}}), nil)
}

func TestKillsInAClusterLoseNothing(t *testing.T) {
	t.Parallel()
	var address string
	var broker *harness.Process
	if *kafkaJars == "" {
		address, _ = fakeBroker(t)
	} else {
		address, broker = realBroker(t, *kafkaJars)
	}
	killDuringUpdates(t, harness.Serve(t, importRing(t, "", 3), following(address, 3)), broker)
}
