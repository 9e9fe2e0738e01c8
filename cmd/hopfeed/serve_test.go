package main

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"example.com/hopfeed/internal/net/wire/wiretest"
	"example.com/hopfeed/test/harness"
)

// serveForParent starts a server that ends with the test, by the closing of its standard input.
func serveForParent(t *testing.T, dir string) (url string) {
	t.Helper()
	server := exec.Command(harness.Binary(t, "cmd/hopfeed"), "serve", dir, "--listen", "127.0.0.1:0", "--exit-with-parent")
	stdin, _ := server.StdinPipe()
	stdout, _ := server.StdoutPipe()
	stderr, _ := server.StderrPipe()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_, _, _ = stderr.Close(), stdout.Close(), stdin.Close()
		if err := server.Wait(); err != nil {
			t.Errorf("without its parent, the server ended with: %v", err)
		}
	})
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	url, found := strings.CutPrefix(strings.TrimSpace(line), "listening on ")
	if !found {
		t.Fatalf("the server printed %q", line)
	}
	return url
}

func TestSamplePrintsWhatTheServerReturns(t *testing.T) {
	plain, shop := wiretest.Plain(1), wiretest.Shop()
	file := filepath.Join(t.TempDir(), "request.json")
	if err := os.WriteFile(file, []byte(shop.Cases[0].JSON), 0o600); err != nil {
		t.Fatal(err)
	}
	for dir, cases := range map[string]map[string]string{
		plain.Save(t): {
			"--seeds 8,3,8 --fanouts 3,2 --features feat --labels label --rng-seed 7": plain.Cases[0].JSON,
			"--seeds -5,8 --fanouts -1,0 --unknown-seeds isolated --layout subgraph --edge-ids --rng-seed 1": `{"seeds": [-5, 8], "fanouts": [-1, 0],
				"unknown_seeds": "isolated", "layout": "subgraph", "edge_ids": true, "rng_seed": 1}`,
		},
		shop.Save(t): {
			"--request " + file: shop.Cases[0].JSON,
			"--seeds item:9007199254740993,9007199254740995 --fanouts 2 --rng-seed 1": `{"seeds": {"item": [9007199254740993, 9007199254740995]}, "fanouts": [2], "rng_seed": 1}`,
		},
	} {
		url := serveForParent(t, dir)
		for flags, body := range cases {
			reply, err := http.Post(url+"/sample", "", strings.NewReader(body))
			if err != nil {
				t.Fatal(err)
			}
			want, _ := io.ReadAll(reply.Body)
			_ = reply.Body.Close()
			for _, target := range []string{dir, url} {
				if got := harness.Hopfeed(t, append([]string{"sample", target}, strings.Fields(flags)...)...); got != string(want)+"\n" {
					t.Errorf("%s %s:\n got %s\nwant %s", target, flags, got, want)
				}
			}
		}
	}
}

func TestSampleAndServeNameWhatIsWrong(t *testing.T) {
	dir := wiretest.Plain(1).Save(t)
	taken := strings.TrimPrefix(serveForParent(t, dir), "http://")
	for want, args := range map[string][]string{
		"4711":       {"sample", dir, "--seeds", "4711", "--fanouts", "1"},
		`"x"`:        {"sample", dir, "--seeds", "x", "--fanouts", "1"},
		"-2":         {"sample", dir, "--seeds", "1", "--fanouts", "-2"},
		`"nope"`:     {"sample", dir, "--seeds", "1", "--fanouts", "1", "--features", "nope"},
		"--fanouts":  {"sample", dir, "--seeds", "1"},
		"--rng-seed": {"sample", dir, "--request", "-", "--rng-seed", "1"},
		taken:        {"serve", dir, "--listen", taken},
		"nosuchdata": {"serve", "nosuchdata", "--listen", "127.0.0.1:0"},
	} {
		if stdout, stderr, err := harness.Run(t, "cmd/hopfeed", args...); err == nil || stdout != "" || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, want) {
			t.Errorf("%v: got %q, %q, %v; want one line with %q", args, stdout, stderr, err, want)
		}
	}
}
