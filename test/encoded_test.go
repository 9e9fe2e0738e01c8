package test

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/x448/float16"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/client"
	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/internal/dataset/npy"
	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/internal/dataset/summary"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
	"example.com/hopfeed/test/harness"
)

// encoded returns a copy of a data set with feat and weight in an encoding.
func encoded(t *testing.T, dir, encoding string) (string, summary.Summary) {
	t.Helper()
	out, described := filepath.Join(t.TempDir(), encoding), summary.Summary{}
	printed := harness.Hopfeed(t, "encode", dir, out, "--encode=feat="+encoding, "--encode=weight="+encoding, "--json")
	check(t, json.Unmarshal([]byte(printed), &described))
	return out, described
}

func TestEncodedColumnsAreDeliveredWithinTheirStatedError(t *testing.T) {
	const width = 37 // whole vectors, a rest, and half a byte of int4
	dir := harness.Generate(t, generate.Options{Nodes: 600, Degree: 8, Features: width, Weights: true})
	plain := open(t, dir)
	request := source.Request{Seeds: sampler.EveryNode(plain.Graph()), Layers: []sampler.Layer{sampler.Full()}, Features: []string{"feat"}, EdgeFeatures: []string{"weight"}}
	columns := func(src *source.Source, half, raw bool) (tensors [2]blocks.Tensor, encodings []blocks.Encoding) {
		request.Half, request.Raw = half, raw
		batch, err := src.Sample(t.Context(), &request)
		check(t, err)
		edges := batch.Blocks[0][0].EdgeData
		return [...]blocks.Tensor{batch.Feature("feat"), edges.Features[0].Tensor}, append(batch.NodeSets[0].Encodings, edges.Encodings...)
	}
	exact, _ := columns(plain, false, false)
	for encoding, form := range map[string]struct{ bits, ofRange float64 }{"float16": {16, 0.0005}, "bfloat16": {16, 0.004}, "int8": {8, 0.002}, "int4": {4, 0.036}} {
		out, described := encoded(t, dir, encoding)
		src := open(t, out)
		decoded, _ := columns(src, false, false)
		halved, _ := columns(src, true, false)
		stored, encodings := columns(src, false, true)
		for i, stated := range []*summary.Encoding{described.NodeTypes[0].Columns[0].Encoding, described.EdgeTypes[0].Columns[0].Encoding} {
			var worst float64
			for at, x := range decoded[i].Float32s() {
				worst = max(worst, math.Abs(float64(x)-exact[i].Float(at)))
				if want := float16.Fromfloat32(x).Float32(); float32(halved[i].Float(at)) != want {
					t.Fatalf("%s: half gives %v for %v", encoding, halved[i].Float(at), x)
				}
			}
			if !(math.Abs(worst-stated.Error.Max) <= 0.01*worst) || stated.Error.OfRange > form.ofRange {
				t.Errorf("%s: the largest error is %g, and info says %+v", encoding, worst, stated.Error)
			}
			if want := int(math.Ceil(form.bits * float64(exact[i].Width()) / 8)); stored[i].RowBytes() != want {
				t.Errorf("%s: a raw row has %d bytes, want %d", encoding, stored[i].RowBytes(), want)
			}
			if again, err := encodings[i].Decode(stored[i]); err != nil || digest(again) != digest(decoded[i]) {
				t.Errorf("%s: raw rows of %s decode to other values, or %v", encoding, encodings[i].Column, err)
			}
		}
	}
}

func TestEncodedRowsTravelAsTheyAreStored(t *testing.T) {
	dir := harness.Generate(t, generate.Options{Nodes: 600, Degree: 8, Features: 40, Weights: true, Types: true})
	for encoding, rowBytes := range map[string]int64{"bfloat16": 80, "int8": 40, "int4": 20} {
		out, _ := encoded(t, dir, encoding)
		whole := open(t, out)
		// One is encoded and then cut, and the other cut and then encoded.
		cut, _ := encoded(t, harness.Partition(t, harness.Open(t, dir), 2, partition.WriteOptions{}), encoding)
		if encoding == "int4" {
			cut = harness.Partition(t, whole.Graph(), 2, partition.WriteOptions{})
		}
		if harness.Open(t, cut).Fingerprint() != whole.Graph().Fingerprint() {
			t.Errorf("%s: the fingerprint depends on the parts", encoding)
		}
		url := harness.Serve(t, cut, harness.Options{Parts: 2}).URL()
		for _, o := range []loader.Options{{}, {Half: true}, {Raw: true}, {EdgeFeatures: []string{"weight"}}, {EdgeFeatures: []string{"weight"}, Raw: true}} {
			o.Seeds, o.Layers, o.BatchSize, o.Features = sampler.Split("train"), twice(sampler.Fixed(3)), 20, []string{"feat"}
			want := epochs(t, whole, o, 1)
			for _, options := range []client.Options{{}, {NoMap: true}, {MapParts: []int{1}, CacheBytes: 2 << 10}} {
				if got := epochs(t, connect(t, url, options), o, 1); !reflect.DeepEqual(got, want) {
					t.Errorf("%s, %+v, %+v: the batches differ from those in process", encoding, o, options)
				}
			}
		}
		src := connect(t, url, client.Options{NoMap: true, SampleHere: true})
		_, err := src.Sample(t.Context(), &source.Request{Seeds: sampler.Split("train"), Features: []string{"feat"}})
		if stats := src.Stats(); err != nil || stats.RemoteRows == 0 || stats.RemoteBytes != rowBytes*stats.RemoteRows {
			t.Errorf("%s: %+v, %v; want %d bytes a row", encoding, stats, err, rowBytes)
		}
	}
}

func TestEncodingAtImportAndLater(t *testing.T) {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	matrix := func(name string, values ...float32) string {
		tensor := blocks.TensorOf(values)
		tensor.Shape = []int{3, 2}
		check(t, npy.Write(in(name), tensor))
		return "--node-data=feat=" + in(name)
	}
	check(t, os.WriteFile(in("edges.csv"), []byte("src,dst,weight,kind\n0,1,0.5,a\n1,2,0.7,b\n"), 0o600))
	nan, infinity := float32(math.NaN()), float32(math.Inf(1))
	edges, good, bad := "--edges="+in("edges.csv"), matrix("good.npy", 1, 2.5, nan, 4, 5, 6), matrix("bad.npy", 1, 2, 3, 4, 5, infinity)
	harness.Hopfeed(t, "import", in("plain"), edges, good)
	harness.Hopfeed(t, "import", in("infinite"), edges, bad)
	harness.Hopfeed(t, "import", in("early"), edges, good, "--encode=feat=int8", "--encode=weight=int8")
	later, _ := encoded(t, in("plain"), "int8")
	early := harness.Open(t, in("early"))
	if g := harness.Open(t, later); early.Fingerprint() != g.Fingerprint() || !bytes.Equal(early.NodeTypes[0].Columns[0].Part(0), g.NodeTypes[0].Columns[0].Part(0)) {
		t.Error("import --encode and encode give different data sets")
	}
	if early.Fingerprint() == harness.Open(t, in("plain")).Fingerprint() {
		t.Error("an encoded data set has the fingerprint of the plain one")
	}
	if text := harness.Hopfeed(t, "info", later); !strings.Contains(text, "stored as int8 in 6 B; error") {
		t.Errorf("info says %s", text)
	}
	if text := harness.Hopfeed(t, "sample", later, "--seeds=0,1,2", "--fanouts=0", "--features=feat"); !strings.Contains(text, `[1,2.5,"NaN",`) {
		t.Errorf("NaN did not survive: %s", text)
	}
	for _, c := range []struct {
		want string
		args []string
	}{
		{"row 2 holds +Inf at place 1", []string{"import", in("new"), edges, bad, "--encode=feat=int8"}},
		{"row 2 holds +Inf at place 1", []string{"encode", in("infinite"), in("new"), "--encode=feat=int4"}},
		{`unknown column "faet"`, []string{"import", in("new"), edges, good, "--encode=faet=int8"}},
		{`unknown column "faet"`, []string{"encode", in("plain"), in("new"), "--encode=faet=int8"}},
		{`unknown encoding "int3"`, []string{"encode", in("plain"), in("new"), "--encode=feat=int3"}},
		{"NAME=ENCODING", []string{"encode", in("plain"), in("new"), "--encode=int8"}},
		{"holds classes", []string{"encode", in("plain"), in("new"), "--encode=kind=int8"}},
		{"int8 already", []string{"encode", later, in("new"), "--encode=feat=int4"}},
		{"--force", []string{"encode", in("plain"), in("early"), "--encode=feat=int4"}},
		{"another folder", []string{"encode", in("plain"), in("plain"), "--encode=feat=int4", "--force"}},
		{"needs exact numbers", []string{"sample", later, "--seeds=1", "--fanouts=1", "--weight=weight"}},
	} {
		_, stderr, err := harness.Run(t, "cmd/hopfeed", c.args...)
		if left, _ := filepath.Glob(in("*new*")); err == nil || !strings.Contains(stderr, c.want) || left != nil {
			t.Errorf("%v: left %v and said %q, want %q", c.args, left, stderr, c.want)
		}
	}
}
