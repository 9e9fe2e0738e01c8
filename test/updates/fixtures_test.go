// Package updates tests servers with --live through the real program: their logs, a Kafka topic,
// tables that grow, and what survives SIGKILL.
package updates

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/hopfeed/test/harness"
)

const importedNodes = 16

// importRing returns a data set of nodes with the column feat, which is the node's number and a half,
// and an edge from each to the next, whose column w is its id. An id is a prefix and that number.
func importRing(t *testing.T, prefix string, parts int) string {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no --live")
	}
	dir, nodes, edges := t.TempDir(), "id,feat\n", "src,dst,w\n"
	for i := range importedNodes {
		nodes += fmt.Sprintf("%s%d,%d.5\n", prefix, i, i)
		edges += fmt.Sprintf("%s%d,%s%d,%d\n", prefix, i, prefix, (i+1)%importedNodes, i)
	}
	path := func(name string) string { return filepath.Join(dir, name) }
	must(t, os.WriteFile(path("nodes.csv"), []byte(nodes), 0o600))
	must(t, os.WriteFile(path("edges.csv"), []byte(edges), 0o600))
	harness.Hopfeed(t, "import", path("whole"), "--nodes", path("nodes.csv"), "--edges", path("edges.csv"))
	if parts == 1 {
		return path("whole")
	}
	harness.Hopfeed(t, "partition", path("whole"), path("cut"), "--parts", fmt.Sprint(parts), "--method", "hash")
	return path("cut")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serveAlone starts a server with a log of its own.
func serveAlone(t *testing.T, dir string, args ...string) *harness.Server {
	t.Helper()
	return harness.Serve(t, dir, harness.Options{State: true, Args: append(args, "--live")}).Servers[0]
}

// following describes a cluster on the topic "graph".
func following(broker string, parts int, args ...string) harness.Options {
	return harness.Options{Parts: parts, State: true, Args: append(args, "--live", "--kafka", broker, "--topic", "graph")}
}

// fakeBroker runs a Kafka broker in this process, and returns its address and a client of the topic.
func fakeBroker(t *testing.T) (string, *kgo.Client) {
	t.Helper()
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	must(t, err)
	t.Cleanup(broker.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.DefaultProduceTopic("graph"))
	must(t, err)
	t.Cleanup(client.Close)
	return broker.ListenAddrs()[0], client
}

func stateOf(s *harness.Server) string { return s.Command[slices.Index(s.Command, "--state")+1] }

// ask returns an error unless a request such as "POST /sample" gets a status and a reply with each text.
func ask(s *harness.Server, line, body string, status int, texts ...string) (reply []byte, err error) {
	method, path, _ := strings.Cut(line, " ")
	got, reply, err := s.Do(method, path, body)
	if err != nil || got != status || slices.ContainsFunc(texts, func(text string) bool { return !bytes.Contains(reply, []byte(text)) }) {
		return reply, fmt.Errorf("%s %.300s: got %d %.600s (%w), want %d with %q", line, body, got, reply, err, status, texts)
	}
	return reply, nil
}

func expect(t *testing.T, s *harness.Server, line, body string, status int, texts ...string) string {
	t.Helper()
	reply, err := ask(s, line, body, status, texts...)
	must(t, err)
	return string(reply)
}

func await(t *testing.T, s *harness.Server, line, body string, status int, texts ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		_, err := ask(s, line, body, status, texts...)
		return err
	})
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &value))
	return value
}

// expectNoStart starts a server that must end, with a message.
func expectNoStart(t *testing.T, p *harness.Process, text string) {
	t.Helper()
	before := len(p.Output())
	if p.Start(); p.Wait() == 0 || !strings.Contains(p.Output()[before:], text) {
		t.Fatalf("got %q, want a failure with %q", p.Output()[before:], text)
	}
}

// filesWith lists the files in a folder that hold some bytes.
func filesWith(dir string, sought []byte) (paths []string) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { // files come and go meanwhile
		if data, _ := os.ReadFile(path); bytes.Contains(data, sought) {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}
