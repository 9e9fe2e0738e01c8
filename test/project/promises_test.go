package project

import (
	"encoding/json"
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/test/harness"
)

var pin = flag.Bool("pin", false, "add what is new to testdata/promises.txt")

// TestPromises compares the Go API, the flags and the routes with those promised, a line each.
// A line may be added, and once released never changed or removed.
func TestPromises(t *testing.T) {
	const path = "testdata/promises.txt"
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	offered := slices.Concat(goAPI(t), commandLine(t, "hopfeed"), commandLine(t, "sampler-bench"), routes(t))
	for _, line := range promised {
		if !slices.Contains(offered, line) {
			t.Errorf("promised, but gone or changed: %s", line)
		}
	}
	if *pin {
		all := slices.Compact(slices.Sorted(slices.Values(append(promised, offered...))))
		if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, line := range offered {
		if !slices.Contains(promised, line) {
			t.Errorf("new; if it is meant to stay for good, run make pin-promises: %s", line)
		}
	}
}

// plumbing takes or returns internal types, so it is of use only to our own packages.
var plumbing = []string{
	"graph.OpenAt", "source.NewInCluster", "source.ViewOf", "source.Request.Call",
	"source.Source.Compile", "source.Source.Future", "sampler.NewKernel", "sampler.Compile", "graph.Column.MappedFile",
	"graph.Graph.Changes", "graph.Graph.CopyOfChanges", "graph.Graph.With", "graph.Graph.MappedFile", "graph.Column.Stored", "graph.Column.Changes",
}

var public = []string{"blocks", "client", "future", "graph", "loader", "sampler", "server", "source", "table"}

func goAPI(t *testing.T) (lines []string) {
	list, exports := []string{"list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}, map[string]string{}
	for _, name := range public {
		list = append(list, module+name)
	}
	for _, line := range goTool(t, harness.Root(t), list...) {
		path, file, _ := strings.Cut(line, " ")
		exports[path] = file
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for _, name := range public {
		pkg, err := compiled.Import(module + name)
		if err != nil {
			t.Fatal(err)
		}
		for _, declared := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(declared); object.Exported() {
				lines = append(lines, describe("go "+name+"."+declared, object)...)
			}
		}
	}
	for _, name := range plumbing {
		before := len(lines)
		lines = slices.DeleteFunc(lines, func(line string) bool {
			return strings.HasPrefix(line, "go "+name+" ") || strings.HasPrefix(line, "go "+name+".")
		})
		if len(lines) == before {
			t.Errorf("%s is listed as plumbing, but is gone", name)
		}
	}
	for _, line := range lines {
		if strings.Contains(line, "internal/") {
			t.Errorf("no program outside this module can name a type of: %s", line)
		}
	}
	return lines
}

// spelled writes a type without the names of parameters, which are no promise.
func spelled(of types.Type) string {
	signature, ok := of.(*types.Signature)
	if !ok {
		return types.TypeString(of, func(p *types.Package) string { return strings.TrimPrefix(p.Path(), module) })
	}
	list := func(tuple *types.Tuple) string {
		var names []string
		for variable := range tuple.Variables() {
			names = append(names, spelled(variable.Type()))
		}
		return strings.Join(names, ", ")
	}
	dots := map[bool]string{true: "..."}[signature.Variadic()]
	return fmt.Sprintf("func(%s%s) (%s)", list(signature.Params()), dots, list(signature.Results()))
}

func describe(name string, object types.Object) []string {
	if constant, ok := object.(*types.Const); ok {
		return []string{fmt.Sprint(name, " ", spelled(object.Type()), " = ", constant.Val())}
	}
	if _, ok := object.(*types.TypeName); !ok {
		return []string{name + " " + spelled(object.Type())}
	}
	var lines []string
	if fields, ok := object.Type().Underlying().(*types.Struct); ok {
		lines = append(lines, name+" struct")
		for field := range fields.Fields() {
			if field.Exported() {
				lines = append(lines, name+"."+field.Name()+" "+spelled(field.Type()))
			}
		}
	} else { // an interface is one line, since a new method would break those who implement it
		lines = append(lines, name+" "+spelled(object.Type().Underlying()))
	}
	for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		if method.Obj().Exported() {
			lines = append(lines, name+"."+method.Obj().Name()+" "+spelled(method.Type()))
		}
	}
	return lines
}

// commandLine asks a program for its commands and flags, as a shell's completion does.
func commandLine(t *testing.T, command string) (lines []string) {
	complete := func(line string) []string {
		t.Setenv("COMP_LINE", line)
		defer t.Setenv("COMP_LINE", "")
		words, _, err := harness.Run(t, "cmd/"+strings.Fields(command)[0])
		if err != nil {
			t.Fatal(err)
		}
		return strings.Fields(words)
	}
	for _, flag := range complete(command + " --") {
		lines = append(lines, "flag "+command+" "+flag)
	}
	for _, word := range complete(command + " ") {
		if !strings.HasSuffix(command, "completion") {
			lines = append(lines, commandLine(t, command+" "+word)...)
		}
	}
	return lines
}

func routes(t *testing.T) (lines []string) {
	cluster := harness.Serve(t, harness.Generate(t, generate.Options{Nodes: 10}), harness.Options{Parts: 1})
	var spec struct {
		Paths      map[string]map[string]any
		Components struct {
			Schemas map[string]struct{ Properties map[string]any }
		}
	}
	_, body, err := cluster.Servers[0].Do("GET", "/openapi.json", "")
	if err != nil || json.Unmarshal(body, &spec) != nil || len(spec.Paths) == 0 {
		t.Fatalf("no OpenAPI document: %v", err)
	}
	for path, methods := range spec.Paths {
		for method := range maps.Keys(methods) {
			if method != "parameters" {
				lines = append(lines, "route "+strings.ToUpper(method)+" "+path)
			}
		}
	}
	for name, schema := range spec.Components.Schemas {
		for field := range schema.Properties {
			lines = append(lines, "field "+name+"."+field)
		}
	}
	return lines
}
