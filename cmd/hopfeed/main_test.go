package main

import (
	"errors"
	"os/exec"
	"strings"
	"testing"

	"example.com/hopfeed/test/harness"
)

func TestExitStatusTellsUsageFromFailure(t *testing.T) {
	for line, want := range map[string]struct {
		status int
		text   string
	}{
		"":                            {2, "partition <dir> <out>"},
		"table":                       {2, "table restore"},
		"imprt":                       {2, "see hopfeed --help"},
		"info":                        {2, "see hopfeed info --help"},
		"generate g --memory 512":     {2, "512 B is too little"},
		"import main.go":              {2, "--edges main.go"},
		"export http://127.0.0.1:1 b": {1, "is a URL"},
		"info absent":                 {1, "not a hopfeed data set"},
	} {
		stdout, stderr, err := harness.Run(t, "cmd/hopfeed", strings.Fields(line)...)
		if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != want.status || stdout != "" || !strings.Contains(stderr, want.text) {
			t.Errorf("hopfeed %s: got %v, %q and %q; want %v", line, err, stdout, stderr, want)
		}
	}
}
