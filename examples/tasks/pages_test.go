package tasks_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/hopfeed/examples/customsampler/trusted"
	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/server"
	"example.com/hopfeed/test/harness"
)

func serve(t *testing.T, options generate.Options) string {
	s, err := server.New(t.Context(), server.Config{
		Data: harness.Generate(t, options), Listen: "127.0.0.1:0", Samplers: trusted.Registry, Log: io.Discard,
	})
	if err != nil {
		t.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- s.Serve(t.Context()) }()
	t.Cleanup(func() {
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	return s.URL()
}

func TestEveryRequestOfThePagesIsAnswered(t *testing.T) {
	plain := serve(t, generate.Options{Nodes: 500, Weights: true, Times: true, Links: true})
	standIns := map[string]string{"7070": plain, "7071": serve(t, generate.Options{Nodes: 500, Types: true}), "7072": plain}
	client := http.Client{Timeout: harness.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	curl := regexp.MustCompile(`curl localhost:(707[012])(/\w+) -d '([^']*)'`)

	pages, err := filepath.Glob("../../docs/tasks/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("no pages: %v", err)
	}
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		requests := curl.FindAllStringSubmatch(string(text), -1)
		if commands := strings.Count(string(text), "\ncurl "); commands != len(requests) {
			t.Errorf("%s has %d curl commands, of which this test can read %d", page, commands, len(requests))
		}
		for _, request := range requests {
			response, err := client.Post(standIns[request[1]]+request[2], "application/json", strings.NewReader(request[3]))
			if err != nil {
				t.Fatal(err)
			}
			reply, err := io.ReadAll(response.Body)
			_ = response.Body.Close()
			if err != nil || response.StatusCode != http.StatusOK || !strings.Contains(string(reply), `"nodes"`) {
				t.Errorf("%s: %s: status %d, error %v: %.300s", page, request[0], response.StatusCode, err, reply)
			}
		}
	}
}
