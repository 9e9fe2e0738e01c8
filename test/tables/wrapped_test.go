package tables

import (
	"context"
	"errors"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/client"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/table"
	"example.com/hopfeed/test/harness"
)

// pulling is a program's own source, which pulls a column while the batch's rows are gathered.
type pulling struct{ *source.Source }

func (p pulling) Attach(ctx context.Context, request *source.Request, batch *blocks.Batch) error {
	set := &batch.NodeSets[0]
	pull := p.PullAsync(ctx, table.Pull{Table: "fixed", IDs: set.IDs})
	err := p.Source.Attach(ctx, request, batch)
	rows, pullErr := pull.Wait(ctx)
	set.Features = append(set.Features, blocks.Column{Name: "pulled", Tensor: rows.Tensor})
	return errors.Join(err, pullErr)
}

// Both calls wait for the network at once, and the race detector watches their one worker.
func TestAWrappedSourceMayPullWhileAttaching(t *testing.T) {
	cluster := harness.Serve(t, save(t, ring(), 2), harness.Options{Parts: 2})
	u := connect(t, cluster.URL(), client.Options{NoMap: true})
	l := must(loader.New(pulling{u.Source}, loader.Options{
		Seeds: sampler.EveryNode(u.Graph()), Layers: []sampler.Layer{sampler.Full()}, Features: []string{"fixed"}, BatchSize: 2, Workers: 1,
	}))(t)
	defer l.Close()
	seeds := 0
	for batch, err := range l.Epoch(u.ctx, 0).All() {
		check(t, err)
		u.expect(batch.Feature("pulled").Float32s(), batch.Feature("fixed").Float32s()...)
		seeds += batch.NodeSets[0].NumSeeds
	}
	if seeds != numNodes {
		t.Errorf("the epoch had %d seeds", seeds)
	}
}
