package project

import (
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"example.com/hopfeed/test/harness"
)

const module = "example.com/hopfeed/"

// layers lists the public packages that each may reach, directly or through internal ones.
var layers = map[string][]string{
	"blocks":  {},
	"future":  {},
	"graph":   {"blocks"},
	"sampler": {"blocks", "graph"},
	"table":   {"blocks"},
	"source":  {"blocks", "future", "graph", "sampler", "table"},
	"client":  {"blocks", "future", "graph", "sampler", "table", "source"},
	"server":  {"blocks", "future", "graph", "sampler", "table", "source", "client"},
	"loader":  {"blocks", "future", "graph", "sampler", "table", "source"},
}

// innerLayers does the same for the internal packages that lie between them.
var innerLayers = map[string][]string{
	"internal/tables/rowshape": {"blocks"},
	"internal/sample/picking":  {"blocks", "graph"},
	"internal/sample/plan":     {"blocks", "graph", "sampler"},
	"internal/tables":          {"blocks", "future", "graph", "table"},
	"internal/tables/store":    {"blocks", "table"},
	"internal/net/peer":        {"blocks", "graph", "sampler", "table"},
	"internal/net/wire":        {"blocks", "future", "graph", "sampler", "table", "source"},
	"internal/net/cluster":     {"blocks", "future", "graph", "sampler", "table", "source"},
}

// goTool runs the go command in a folder, and returns the lines that it prints.
func goTool(t *testing.T, dir string, args ...string) []string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "go", args...)
	var complaints strings.Builder
	command.Dir, command.Stderr = dir, &complaints
	output, err := command.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, &complaints)
	}
	return strings.Split(strings.TrimSpace(string(output)), "\n")
}

func TestImportsRunOneWay(t *testing.T) {
	checked, all := 0, maps.Clone(layers)
	maps.Copy(all, innerLayers)
	for _, line := range goTool(t, harness.Root(t), "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...") {
		paths := strings.Fields(strings.ReplaceAll(line, module, "/"))
		name := paths[0][1:]
		allowed, known := all[name]
		if !known {
			if !strings.Contains(name, "/") && !slices.Contains([]string{"test", "examples", "bench"}, name) {
				t.Errorf("package %s has no place among the layers", name)
			}
			continue
		}
		checked++
		for _, path := range paths[1:] {
			if strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "/internal/") && !slices.Contains(allowed, path[1:]) {
				t.Errorf("%s depends on %s", name, path[1:])
			}
			if strings.HasPrefix(path, "github.com/valyala/fasthttp") && !slices.Contains([]string{"internal/net/wire", "internal/net/cluster", "client", "server"}, name) {
				t.Errorf("%s depends on HTTP", name)
			}
		}
	}
	if checked != len(all) {
		t.Errorf("found %d of the %d packages", checked, len(all))
	}
}
