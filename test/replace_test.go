package test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/hopfeed/client"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/test/harness"
)

// repeat calls step over and over on a goroutine, until the function that it returns is called.
func repeat(t *testing.T, step func() error) (stop func()) {
	var stopped atomic.Bool
	var running sync.WaitGroup
	running.Go(func() {
		for !stopped.Load() {
			if err := step(); err != nil {
				t.Error(err)
				return
			}
			time.Sleep(time.Millisecond) // leaves a small machine's cores to the servers
		}
	})
	stop = func() {
		stopped.Store(true)
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// The steps are those of docs/cluster.md.
func TestANewImportUnderALiveService(t *testing.T) {
	request := &source.Request{Seeds: sampler.Nodes(8, 3, 1), Layers: twice(sampler.Fixed(5)), RNGSeed: 1, Features: []string{"feat"}}
	var imports [2]*source.Source
	var want [2]uint64
	for i := range imports {
		imports[i] = open(t, richGraph(t, generate.Options{Seed: uint64(i)}))
		batch, err := imports[i].Sample(t.Context(), request)
		check(t, err)
		want[i] = digest(batch)
	}
	for name, l := range map[string]layout{
		"replicas":            {parts: 2, replicas: 1, client: client.Options{NoMap: true}},
		"no replicas, mapped": {parts: 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := harness.Partition(t, imports[0].Graph(), l.parts, partition.WriteOptions{})
			cluster := harness.Serve(t, dir, harness.Options{Parts: l.parts, Replicas: l.replicas, Args: []string{"--peer-timeout=1s"}})
			pinned := newLoader(t, connect(t, cluster.URL(), l.client), training)
			follower, err := client.Follow(t.Context(), cluster.URL(), l.client)
			check(t, err)
			t.Cleanup(func() { check(t, follower.Close()) })

			var answers [2]atomic.Int64
			for range 2 {
				repeat(t, func() error {
					batch, err := follower.Sample(context.Background(), request)
					if err != nil {
						return err
					}
					which := slices.Index(want[:], digest(batch))
					if which < 0 {
						return fault.Invalidf("a batch belongs to neither import")
					}
					answers[which].Add(1)
					return nil
				})
			}
			awaitMore := func(count *atomic.Int64) {
				before := count.Load()
				harness.Eventually(t, func() error {
					if count.Load() < before+10 && !t.Failed() {
						return fault.Invalidf("too few answers")
					}
					return nil
				})
			}

			g, options := imports[1].Graph(), partition.WriteOptions{}
			options.Replace = true
			check(t, partition.Write(t.Context(), dir, g, partition.Hash(g, l.parts, 1), options))
			awaitMore(&answers[0]) // the servers still have the old files mapped
			for set := range slices.Chunk(cluster.Servers, l.parts) {
				for _, server := range set {
					server.Terminate()
					server.Start()
				}
				for _, server := range set {
					server.WaitReady()
				}
			}
			awaitMore(&answers[1])

			_, err = digests(t.Context(), pinned, 0, func() { t.Error("a loader has moved on to the new import") })
			for _, src := range imports {
				if fault.CodeOf(err) != fault.Mismatch || !strings.Contains(err.Error(), src.Graph().Fingerprint()) {
					t.Errorf("the loader's error should have both fingerprints: %v", err)
				}
			}
		})
	}
}
