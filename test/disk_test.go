package test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"example.com/hopfeed/client"
	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/test/harness"
)

const featureMemory = 2 << 20

// wideGraph has 20 MB of features, and 2 MB of weights.
func wideGraph(t *testing.T) string {
	return harness.Generate(t, generate.Options{Nodes: 25_000, Degree: 20, Features: 200, Weights: true, Train: 0.05})
}

func wideEpoch(rank int) loader.Options {
	return loader.Options{
		Seeds: sampler.Split("train"), Layers: twice(sampler.Fixed(8)), BatchSize: 50, Shuffle: true, Prefetch: 2, Rank: rank, WorldSize: 2,
		Features: []string{"feat"}, Labels: []string{"label"}, EdgeFeatures: []string{"weight"}, Half: rank == 1,
	}
}

func openTight(t *testing.T, dir string) *source.Source {
	src, err := client.Open(t.Context(), dir, client.Options{FeatureMemory: featureMemory})
	check(t, err)
	t.Cleanup(func() { check(t, src.Close()) })
	return src
}

func hasReadAhead(t *testing.T, server *harness.Server) bool {
	_, page, err := server.Do(http.MethodGet, "/metrics", "")
	check(t, err)
	return regexp.MustCompile(`\nhopfeed_disk_read_ahead_total [1-9]`).Match(page)
}

func TestFeaturesOnDiskGiveTheSameBytesToSeveralTrainers(t *testing.T) {
	plain := wideGraph(t)
	compact, _ := encoded(t, plain, "int8")
	for kind, dir := range map[string]string{"float32": plain, "int8": compact} {
		free := open(t, dir)
		want := [...][]uint64{epochs(t, free, wideEpoch(0), 1)[0], epochs(t, free, wideEpoch(1), 1)[0]}
		train := func(t *testing.T, sources ...*source.Source) {
			var trainers errgroup.Group
			for rank, src := range sources {
				l := newLoader(t, src, wideEpoch(rank))
				trainers.Go(func() error {
					got, err := digests(t.Context(), l, 0, func() {})
					if s := l.Stats(); err == nil && (!reflect.DeepEqual(got, want[rank]) || s.DiskMisses == 0 || s.DiskMisses >= s.DiskRows || s.DiskBytes == 0) {
						return fmt.Errorf("rank %d got other batches, or none from disk: %#v", rank, s)
					}
					return err
				})
			}
			check(t, trainers.Wait())
		}
		t.Run(kind+"/in process", func(t *testing.T) {
			src := openTight(t, dir)
			train(t, src, src)
		})
		cut := harness.Partition(t, free.Graph(), 2, partition.WriteOptions{})
		tight := []string{fmt.Sprint("--feature-memory=", featureMemory)}
		t.Run(kind+"/cluster with replicas", func(t *testing.T) {
			cluster := harness.Serve(t, cut, harness.Options{Parts: 2, Replicas: 1, Args: tight})
			train(t, connect(t, cluster.URL(), client.Options{NoMap: true}), connect(t, cluster.URL(), client.Options{MapParts: []int{1}, FeatureMemory: featureMemory}))
			if !hasReadAhead(t, cluster.Servers[0]) && !hasReadAhead(t, cluster.Servers[2]) {
				t.Error("no server of part 0 has read ahead")
			}
		})
		t.Run(kind+"/requests with an epoch", func(t *testing.T) {
			alone, cluster := harness.Serve(t, dir, harness.Options{}).Servers[0], harness.Serve(t, cut, harness.Options{Parts: 2, Args: tight})
			for batch := range 6 {
				request := fmt.Sprintf(`{"split": "train", "fanouts": [8, 4], "features": ["feat"], "raw": true, "epoch": {"batch_size": 50, "batch": %d}}`, batch)
				if !bytes.Equal(cluster.Servers[0].Post("/sample", request), alone.Post("/sample", request)) {
					t.Errorf("batch %d differs", batch)
				}
			}
			if !hasReadAhead(t, cluster.Servers[0]) || !hasReadAhead(t, cluster.Servers[1]) {
				t.Error("a server has not read ahead")
			}
		})
	}
}

func TestAFeatureFileThatIsCutShortIsNamed(t *testing.T) {
	dir := wideGraph(t)
	l := newLoader(t, openTight(t, dir), wideEpoch(0))
	_, err := digests(t.Context(), l, 0, func() {})
	check(t, err)
	file := filepath.Join(dir, "part-0", "nodes-0.column-0")
	if os.Truncate(file, 10<<20) != nil {
		t.Skip("this system does not cut a mapped file short")
	}
	if _, err := digests(t.Context(), l, 1, func() {}); err == nil || !strings.Contains(err.Error(), file) {
		t.Errorf("got %v, which does not name %s", err, file)
	}
}
