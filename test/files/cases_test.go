package files_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/test/harness"
)

// show spells a data set out: each type's ids and columns, and each edge with its values.
func show(t *testing.T, dir string) string {
	g, out := harness.Open(t, dir), new(strings.Builder)
	columns := func(list []*graph.Column) {
		for _, c := range list {
			values := blocks.Tensor{DType: c.DType, Data: c.Part(0)}
			fmt.Fprintf(out, " %s=[", c.Name)
			for i := range len(values.Data) / c.DType.Size() {
				value := strconv.FormatFloat(values.Float(i), 'f', -1, 32)
				if c.DType == blocks.Int64 {
					value = strconv.FormatInt(values.Int(i), 10)
				}
				if c.Classes != nil && values.Int(i) >= 0 {
					value = c.Classes[values.Int(i)]
				}
				fmt.Fprint(out, strings.Repeat(" ", min(i, 1)), value)
			}
			fmt.Fprint(out, "]")
		}
	}
	id := func(nodes *graph.NodeType, row int) string {
		var ids blocks.IDs
		if nodes.AppendIDs(&ids, []uint32{uint32(row)}); nodes.HasTextIDs() {
			return ids.Text[0]
		}
		return fmt.Sprint(ids.Ints[0])
	}
	for _, nodes := range g.NodeTypes {
		fmt.Fprint(out, "; ", nodes.Name)
		for row := range nodes.Count {
			fmt.Fprint(out, " ", id(nodes, row))
		}
		columns(nodes.Columns)
	}
	for _, edges := range g.EdgeTypes {
		if edges.Count == 0 {
			continue
		}
		lists, byID := edges.Lists(graph.Out, 0), make([]string, edges.Count)
		for row := range edges.Src.Count {
			for at := lists.Offsets[row]; at < lists.Offsets[row+1]; at++ {
				edge := &byID[lists.EdgeIDs.Int(int(at))]
				if *edge == "" {
					*edge = id(edges.Src, row) + ">" + id(edges.Dst, int(lists.Neighbors[at]))
				} else {
					*edge = strings.Replace(*edge, ">", "~", 1)
				}
			}
		}
		fmt.Fprint(out, "; ", edges.Name, " ", strings.Join(byID, " "))
		columns(edges.Columns)
		for _, split := range edges.Splits {
			fmt.Fprint(out, " ", split.Name, split.EdgeIDs)
		}
	}
	return strings.Join(strings.Fields(out.String())[1:], " ")
}

// Each case of testdata/cases.txt is a folder. Its file "runs" has pairs of lines: the arguments
// of an import, and then the data set as show spells it, or "refused:" and what the error must say.
// A third line that starts with "says:" has a part of what is printed.
func TestFilesThatPeopleHave(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/cases.txt")
	root := t.TempDir()
	if err := errors.Join(err, txtar.Write(archive, root), os.CopyFS(filepath.Join(root, "written"), os.DirFS("../../internal/ingest/testdata/written"))); err != nil {
		t.Fatal(err)
	}
	binary := harness.Binary(t, "cmd/hopfeed")
	for _, file := range archive.Files {
		if path.Base(file.Name) != "runs" {
			continue
		}
		for run := range strings.SplitSeq(strings.TrimSpace(string(file.Data)), "\n\n") {
			lines := strings.Split(run, "\n")
			t.Run(path.Dir(file.Name)+" "+lines[0], func(t *testing.T) {
				t.Parallel()
				importInto := func(dir string, args ...string) (string, error) {
					command := exec.CommandContext(t.Context(), binary, append([]string{"import", dir}, args...)...)
					command.Dir = filepath.Join(root, path.Dir(file.Name))
					printed, err := command.CombinedOutput()
					return string(printed), err
				}
				dir, again := filepath.Join(t.TempDir(), "set"), filepath.Join(t.TempDir(), "again")
				printed, err := importInto(dir, strings.Fields(lines[0])...)
				if words, refused := strings.CutPrefix(lines[1], "refused: "); refused {
					if err == nil || !strings.Contains(printed, words) {
						t.Errorf("got %v: %s", err, printed)
					}
					return
				} else if err != nil {
					t.Fatal(printed)
				}
				if got := show(t, dir); got != lines[1] || len(lines) > 2 && !strings.Contains(printed, strings.TrimPrefix(lines[2], "says: ")) {
					t.Fatalf("got  %s\nwant %s\n%s", got, lines[1], printed)
				}
				if printed, err := importInto(again, filepath.Join(dir, "shared", "schema.yaml")); err != nil || show(t, again) != lines[1] {
					t.Errorf("the schema that was kept gives another data set: %s", printed)
				}
			})
		}
	}
}
