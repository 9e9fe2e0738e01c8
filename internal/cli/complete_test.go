package cli

import (
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

func TestCompletions(t *testing.T) {
	var grammar struct {
		Sample struct {
			Data   string `arg:""`
			Layout string `enum:"blocks,subgraph" default:"blocks"`
			Labels string
			Loud   bool
		} `cmd:""`
		Setup Completion `cmd:""`
	}
	root := kong.Must(&grammar).Model.Node
	for line, want := range map[string]string{
		"p":                         "",
		"p ":                        "sample setup",
		"p sa":                      "sample",
		"p sample ":                 "",
		"p sample cora --la":        "--layout --labels",
		"p sample --layout ":        "blocks subgraph",
		"p sample --labels ":        "",
		"p sample --loud --h":       "--help",
		"p setup z":                 "zsh",
		"p   sample  --layout  sub": "subgraph",
	} {
		if got := strings.Join(completions(root, line), " "); got != want {
			t.Errorf("%q gives %q, not %q", line, got, want)
		}
	}
}
