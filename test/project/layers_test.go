package project

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"example.com/hopfeed/test/harness"
)

const module = "example.com/hopfeed/"

// picture says what each folder's packages may import besides each other. A folder of internal is
// written with a slash in front, and "*" stands for anything.
const picture = `
	/base:
	/dataset: /base blocks graph
	/ingest:  /base /dataset blocks graph
	/sample:  /base /dataset blocks graph sampler
	/tables:  /base /dataset blocks graph future table
	/net:     /base /dataset /sample /tables blocks graph future sampler table source
	/cli:     *

	blocks:  /base
	future:  /base
	graph:   /base /dataset blocks
	sampler: /base /dataset /sample blocks graph
	table:   /base /tables blocks
	source:  /base /dataset /sample /tables /net blocks future graph sampler table
	loader:  /base /dataset /sample blocks future graph sampler table source
	client:  /base /dataset /sample /tables /net blocks future graph sampler table source
	server:  /base /dataset /sample /tables /net /cli blocks future graph sampler table source client

	cmd: *
	bench: *
	examples: *
	python: *
	test: *
`

// heavy names the libraries that a program must not link for importing the packages beside them.
var heavy = map[string][]string{
	"github.com/valyala/fasthttp":      {"blocks", "future", "graph", "sampler", "table", "source", "loader"},
	"github.com/parquet-go/parquet-go": {"client", "loader", "server"},
	"github.com/twmb/franz-go":         {"client", "loader"},
	"github.com/jackc/pgx":             {"client", "loader", "server"},
	"modernc.org/sqlite":               {"client", "loader", "server"},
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

// folderOf gives a package's name in the picture.
func folderOf(path string) string {
	path = strings.TrimPrefix(path, module)
	if inner, ok := strings.CutPrefix(path, "internal/"); ok {
		return "/" + strings.Split(inner, "/")[0]
	}
	return strings.Split(path, "/")[0]
}

func TestImportsFollowThePicture(t *testing.T) {
	allowed, unseen := map[string][]string{}, map[string]bool{}
	for line := range strings.Lines(picture) {
		if folder, imports, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			allowed[folder], unseen[folder] = append(strings.Fields(imports), folder), true
		}
	}
	for _, line := range goTool(t, harness.Root(t), "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		paths := strings.Fields(line)
		folder := folderOf(paths[0])
		delete(unseen, folder)
		if allowed[folder] == nil {
			t.Errorf("%s has no place in the picture", paths[0])
			continue
		}
		for _, path := range paths[1:] {
			if strings.HasPrefix(path, module) && allowed[folder][0] != "*" && !slices.Contains(allowed[folder], folderOf(path)) {
				t.Errorf("%s imports %s", paths[0], path)
			}
		}
	}
	if len(unseen) > 0 {
		t.Errorf("the picture has folders that do not exist: %v", unseen)
	}
}

func TestTheLibraryLinksOnlyWhatItNeeds(t *testing.T) {
	for library, packages := range heavy {
		for _, name := range packages {
			linked := goTool(t, harness.Root(t), "list", "-deps", "./"+name)
			if slices.ContainsFunc(linked, func(path string) bool { return strings.HasPrefix(path, library) }) {
				t.Errorf("%s links %s", name, library)
			}
		}
	}
}

func TestTheModuleRequiresNoPlotting(t *testing.T) {
	for _, line := range goTool(t, harness.Root(t), "mod", "graph") {
		if strings.HasPrefix(line, strings.TrimSuffix(module, "/")+" gonum.org/v1/plot") {
			t.Errorf("a program that imports hopfeed inherits %s", line)
		}
	}
}
