package tables

import (
	"os"
	"strings"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/internal/dataset/npy"
	"example.com/hopfeed/test/harness"
)

// Each line is the arguments of hopfeed table and a piece of its output, or after ! of its error.
const commands = `
list => no tables
load extra --ids @ids.npy --data feat=@two.npy --data age=@ids.npy => loaded 2 rows
load extra --ids 5 --data feat=@two.npy => ! has 2 rows, for 1 ids
load extra --ids 5,6 --data feat=@two.npy => ! "age": data is missing
load extra --ids @two.npy --data feat=@two.npy => ! list of integers
load ../x --ids 5,6 --data feat=@two.npy => ! no table name
info extra => feat float32[2], age int64[]
get extra --ids -7,1 => "found":[true,false],"fields":{"feat":{"dtype":"float32","shape":[2,2],"data":[3,4,0,0]}
export extra @out.npy --ids-to @out.json --field feat =>
remove extra --ids= =>
remove extra --ids 1099511627776 =>
info extra --json => "entries":1
load emb --data @all.npy --at URL => loaded 24 rows
load emb --data @out.npy --ids @out.json --at URL => loaded 2 rows
load bad --data @two.npy --at URL => ! has 2 rows, for 24 ids
load feat --data @two.npy --ids 0,1000 --at URL => loaded 2 rows
load fixed --data @two.npy --ids 0,1000 --at URL => ! --mutable
get emb --ids=-7,1000 --at URL => "data":[3,4,6,-6]
get emb --ids ids.CSV --at URL => ! must be a .npy array
get emb --ids 1 --at URL --token-file @absent => ! the token file
get emb --ids 1 => ! add --at URL
list --at URL => emb    sharded  26
list --at URL --json => "host_tables":[{"name":"extra"
checkpoint emb @emb.ckpt --at URL =>
checkpoint emb @emb.ckpt => ! needs --at
restore emb @emb.ckpt --at URL => ! exists
restore emb @emb.ckpt --at DIR => ! needs --state
list --at DIR --state @state => ! --state
restore emb @emb.ckpt --at DIR --state @state =>
export emb @nodes.npy --at DIR --state @state =>
export emb @rows.npy --ids-to @written.npy --at DIR --state @state =>
get emb --ids @written.npy --at DIR --state @state => "shape":[26,2]
remove emb --at URL =>
info emb --at URL => ! unknown table
remove extra =>
remove extra => ! unknown host table
`

func TestTheCommandLine(t *testing.T) {
	t.Setenv("HOPFEED_SHM_DIR", t.TempDir())
	dir, feat := t.TempDir()+string(os.PathSeparator), nodeColumns().Get("feat")
	check(t, npy.Write(dir+"ids.npy", blocks.TensorOf([]int64{1 << 40, -7})))
	check(t, npy.Write(dir+"two.npy", blocks.TensorOf([]float32{1, 2, 3, 4}, 2, 2)))
	check(t, npy.Write(dir+"all.npy", feat))
	cluster := harness.Serve(t, save(t, ring(), 2), harness.Options{Args: []string{"--mutable", "feat"}})
	places := strings.NewReplacer("@", dir, "URL", cluster.URL(), "DIR", save(t, ring(), 3))
	for line := range strings.SplitSeq(strings.TrimSpace(commands), "\n") {
		words, want, _ := strings.Cut(line, " =>")
		args := []string{"table"}
		for word := range strings.FieldsSeq(words) {
			args = append(args, places.Replace(word))
		}
		output, complaint, err := harness.Run(t, "cmd/hopfeed", args...)
		want, fails := strings.CutPrefix(strings.TrimSpace(want), "! ")
		if fails != (err != nil) || !strings.Contains(output+complaint, want) {
			t.Errorf("%s\ngot %s%s(%v)", line, output, complaint, err)
		}
	}
	user{t: t}.expect(must(npy.Read(dir+"nodes.npy"))(t).Float32s(), feat.Float32s()...)
}

func TestTheExamplesRun(t *testing.T) {
	t.Setenv("HOPFEED_SHM_DIR", t.TempDir())
	dir := harness.Generate(t, generate.Options{Nodes: 300})
	cluster := harness.Serve(t, dir, harness.Options{Args: []string{"--mutable", "feat"}})
	for example, want := range map[string]string{
		"signals":    "150 signals sent; the features took in 150",
		"extranodes": "the visitor has 0 edges and starts with 0.50\nstill here: id -7, age 41",
		"sparserows": "step 200  loss 0.4",
	} {
		for _, target := range []string{dir, cluster.URL()} {
			output, complaint, err := harness.Run(t, "examples/tables/"+example, target)
			if err != nil || !strings.Contains(output, want) {
				t.Errorf("%s %s: %s%s(%v)", example, target, output, complaint, err)
			}
		}
	}
}
