package test

import (
	"flag"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"example.com/hopfeed/client"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/test/harness"
)

var (
	chaosSeed = flag.Uint64("chaos-seed", 1, "decides the faults")
	outage    = flag.Duration("outage", 100*time.Millisecond, "the longest that one fault lasts")
)

var training = loader.Options{
	Seeds: sampler.Split("train"), Layers: twice(sampler.Fixed(5)), BatchSize: 10, Shuffle: true,
	Features: []string{"feat"}, Labels: []string{"label"}, Workers: 2, Prefetch: 3,
}

// disturb breaks one server in one of four ways, waits, and repairs it.
func disturb(servers []*harness.Server, random *rand.Rand, meanwhile func()) {
	server := servers[random.IntN(len(servers))]
	repair := server.Start
	switch random.IntN(4) {
	case 0:
		server.Kill()
	case 1:
		server.Terminate()
	case 2:
		server.Freeze()
		repair = server.Thaw
	case 3:
		server.Link.Cut()
		repair = server.Link.Mend
	}
	meanwhile()
	time.Sleep(time.Duration(random.Int64N(int64(*outage))))
	repair()
}

func TestFaultsChangeNoBatch(t *testing.T) {
	const count = 20
	whole := open(t, richGraph(t, generate.Options{}))
	want := epochs(t, whole, training, count)
	for name, l := range map[string]layout{
		"no replicas": {parts: 3, client: client.Options{NoMap: true}},
		"replicas":    {parts: 2, replicas: 1, client: client.Options{NoMap: true, SampleHere: true, CacheBytes: 1 << 10}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cut := harness.Partition(t, whole.Graph(), l.parts, partition.WriteOptions{})
			cluster := harness.Serve(t, cut, harness.Options{Parts: l.parts, Replicas: l.replicas, Links: true})
			batches := newLoader(t, connect(t, cluster.URL(), l.client), training)

			// Each epoch waits after its first batch until something is broken, so none runs undisturbed.
			waiting, broken := make(chan struct{}), make(chan struct{})
			go func() {
				defer close(waiting)
				for epoch := range count {
					first := true
					got, err := digests(t.Context(), batches, epoch, func() {
						if first {
							first = false
							waiting <- struct{}{}
							<-broken
						}
					})
					if err != nil || !slices.Equal(got, want[epoch]) {
						t.Errorf("epoch %d has the batches %x, want %x; error %v", epoch, got, want[epoch], err)
						return
					}
				}
			}()
			random := rand.New(rand.NewPCG(*chaosSeed, uint64(l.parts)))
			for range waiting {
				disturb(cluster.Servers, random, func() { broken <- struct{}{} })
			}
		})
	}
}

func TestAPartGoneForGood(t *testing.T) {
	whole := open(t, richGraph(t, generate.Options{}))
	cut := harness.Partition(t, whole.Graph(), 2, partition.WriteOptions{})
	for name, lose := range map[string]func(*harness.Server){"killed": (*harness.Server).Kill, "frozen": (*harness.Server).Freeze} {
		t.Run(name, func(t *testing.T) {
			cluster := harness.Serve(t, cut, harness.Options{Parts: 2, Args: []string{"--peer-timeout=500ms"}})
			gone, before := cluster.Servers[1], goleak.IgnoreCurrent()
			namesIt := func(text string) bool {
				return strings.Contains(text, "part 1") && strings.Contains(text, gone.Address)
			}

			src := connect(t, cluster.URL(), client.Options{NoMap: true, Patience: time.Second})
			l := newLoader(t, src, training)
			_, err := digests(t.Context(), l, 0, func() { lose(gone) })
			if fault.CodeOf(err) != fault.Unavailable || !namesIt(err.Error()) {
				t.Errorf("the epoch ends with %v", err)
			}
			status, reply, err := cluster.Servers[0].Do(http.MethodPost, "/sample", `{"split": "train", "fanouts": [5]}`)
			if status != http.StatusServiceUnavailable || !namesIt(string(reply)) {
				t.Errorf("/sample answers %d %s, error %v", status, reply, err)
			}
			check(t, l.Close())
			check(t, src.Close())
			harness.Eventually(t, func() error {
				return goleak.Find(before, goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.(*HostClient).connsCleaner"))
			})
		})
	}
}
