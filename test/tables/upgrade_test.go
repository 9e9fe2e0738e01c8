package tables

import (
	"errors"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"example.com/hopfeed/client"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/table"
	"example.com/hopfeed/test/harness"
)

// isReady asks the server once.
func isReady(server *harness.Server) (ready bool, why string) {
	status, reply, _ := server.Do(http.MethodGet, "/readyz", "")
	return status == http.StatusOK, string(reply)
}

// upgrade puts another import into dir, and restarts some of its servers.
func upgrade(t *testing.T, dir string, servers []*harness.Server) {
	next := ring()
	next.Nodes[0].Columns = next.Nodes[0].Columns[:1]
	g, options := must(graph.Build(next))(t), partition.WriteOptions{}
	options.Replace = true
	check(t, errors.Join(partition.Write(t.Context(), dir, g, partition.Hash(g, 2, 0), options), g.Close()))
	for _, server := range servers {
		server.Kill()
		server.Start()
	}
}

// awaitRefusal fails if a server is ready before it has said that a mutable column is in the way.
func awaitRefusal(t *testing.T, server *harness.Server, words string) {
	harness.Eventually(t, func() error {
		ready, why := isReady(server)
		if ready {
			t.Fatal("a server is ready, while only the old import has the column's changes")
		} else if !strings.Contains(why, words) {
			return errors.New(why)
		}
		return nil
	})
}

func TestAWriterIsNotReadyUntilAMutableColumnIsRestored(t *testing.T) {
	dir, checkpoint := save(t, ring(), 2), filepath.Join(t.TempDir(), "feat")
	cluster := harness.Serve(t, dir, harness.Options{Parts: 2, Replicas: 1, Args: []string{"--mutable=feat"}})
	connect(t, cluster.URL(), client.Options{}).push("feat", table.Assign, ints(node(0)), 7, 7)
	harness.Hopfeed(t, "table", "checkpoint", "feat", checkpoint, "--at", cluster.URL())
	writers := cluster.Servers[:2]
	upgrade(t, dir, writers)
	for _, server := range writers {
		awaitRefusal(t, server, "restore its checkpoint")
	}
	harness.Hopfeed(t, "table", "restore", "feat", checkpoint, "--at", cluster.URL())
	for _, server := range writers {
		server.WaitReady()
		if reply := server.Post("/pull", `{"table":"feat","ids":[-5000]}`); !strings.Contains(string(reply), "[7,7]") {
			t.Errorf("got %s", reply)
		}
	}
}

func TestAReplicaIsNotReadyWithoutTheWritersOfAMutableColumn(t *testing.T) {
	for name, told := range map[string]int{"all have --mutable": 4, "only the writers have": 2} {
		t.Run(name, func(t *testing.T) {
			dir := save(t, ring(), 2)
			cluster := harness.NewCluster(t, dir, harness.Options{Parts: 2, Replicas: 1, Args: []string{"--peer-timeout=50ms"}})
			for _, server := range cluster.Servers[:told] {
				server.Command = append(server.Command, "--mutable", "feat")
			}
			cluster.Start()
			connect(t, cluster.URL(), client.Options{}).push("feat", table.Assign, ints(node(0)), 7, 7)

			replicas := cluster.Servers[2:]
			upgrade(t, dir, replicas)
			for _, server := range replicas {
				awaitRefusal(t, server, "is mutable")
				if status, reply, _ := server.Do(http.MethodPost, "/pull", `{"table":"feat","ids":[-5000]}`); status == http.StatusOK {
					t.Errorf("a replica serves %s", reply)
				}
			}
		})
	}
}
