package updates

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/vmihailenco/msgpack/v5"

	"example.com/hopfeed/test/harness"
)

func TestServersFollowATopicAlike(t *testing.T) {
	t.Parallel()
	broker, producer := fakeBroker(t)
	options := following(broker, 2)
	options.Replicas = 1
	cluster := harness.NewCluster(t, importRing(t, "", 2), options)
	first, replica := cluster.Servers[0], cluster.Servers[2]
	replica.Command = append(replica.Command, "--state", t.TempDir())
	cluster.Servers[3].Env = []string{"TMPDIR=" + t.TempDir()}
	cluster.Servers[0].Start()
	cluster.Servers[1].Start()
	first.WaitReady()

	expect(t, first, "POST /update", addForty, 200, `{"version":1,"first_edge_id":16}`)
	expect(t, first, "POST /update", `{"remove_nodes": [99]}`, 400, "99")
	packed, err := msgpack.Marshal(map[string]any{"remove_nodes": []int{2}})
	must(t, err)
	for _, message := range []string{"not an update", "", `{"remove_nodes": [99]}`, addForty, string(packed), `{"remove_edges": [16]}`} {
		must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(message)).FirstErr())
	}
	cluster.Start() // the replicas are new
	for _, s := range cluster.Servers {
		expect(t, s, "POST /sample", at(3), 200, `"nodes":[3]`)
		expectHistory(t, s)
		expect(t, s, "GET /metrics", "", 200, "hopfeed_live_skipped_total 3\n")
	}
	expect(t, replica, "POST /update", `{"remove_nodes": [9]}`, 200, `{"version":4}`)

	// Only the server that has compacted can do without the messages so far.
	expect(t, first, "GET /info?version=4", "", 200)
	expect(t, first, "POST /compact", "", 200, `"compacted_version":4`)
	notes := filepath.Join(stateOf(first), "log", "passed")
	before, _ := os.ReadFile(notes)
	must(t, producer.ProduceSync(t.Context(), kgo.StringRecord("the last, and bad")).FirstErr())
	for _, s := range cluster.Servers {
		await(t, s, "GET /metrics", "", 200, "hopfeed_live_skipped_total 4\n")
	}
	harness.Eventually(t, func() error {
		if now, _ := os.ReadFile(notes); bytes.Equal(now, before) {
			return errors.New("the bad message has not been passed over")
		}
		return nil
	})
	first.Kill()
	replica.Kill()
	admin := kadm.NewClient(producer)
	ends, err := admin.ListEndOffsets(t.Context(), "graph")
	must(t, err)
	_, err = admin.DeleteRecords(t.Context(), ends.Offsets())
	must(t, err)
	first.Start()
	replica.Start()
	first.WaitReady()
	expect(t, first, "POST /update", addForty, 200, `{"version":1,`)
	expectHistory(t, first)
	await(t, replica, "GET /readyz", "", 503, "has dropped messages")
	expect(t, replica, "POST /sample", aroundThree+"}", 503, "has dropped messages")
}

func TestTheWrongTopicIsNotFollowed(t *testing.T) {
	t.Parallel()
	broker, client := fakeBroker(t)
	admin := kadm.NewClient(client)
	own := harness.Serve(t, importRing(t, "", 1), following(broker, 0)).Servers[0]
	other := harness.NewCluster(t, importRing(t, "n", 1), following(broker, 0)).Servers[0]
	other.Start()
	await(t, other, "GET /readyz", "", 503, "each import needs a topic of its own")
	expect(t, other, "POST /update", `{}`, 503, "belongs to data set")
	expect(t, own, "POST /update", addForty, 200, `{"version":1,`)

	own.Kill()
	_, err := admin.DeleteTopic(t.Context(), "graph")
	must(t, err)
	for name, partitions := range map[string]int32{"graph": 1, "wide": 2} {
		_, err = admin.CreateTopic(t.Context(), partitions, 1, nil, name)
		must(t, err)
	}
	own.Start()
	await(t, own, "GET /readyz", "", 503, "created again")

	other.Kill()
	other.Command[slices.Index(other.Command, "--topic")+1] = "wide"
	other.Command[slices.Index(other.Command, "--state")+1] = t.TempDir()
	other.Start()
	await(t, other, "GET /readyz", "", 503, "has 2 partitions")
}
