package wire

import (
	"bytes"
	"encoding/json"
	"math"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/vmihailenco/msgpack/v5"
	"pgregory.net/rapid"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/wire/wiretest"
	"example.com/hopfeed/internal/sample/draw"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/source"
)

var formats = []Format{JSON, MessagePack}

// inFormat returns JSON in a format, by the two libraries alone. It keeps repeated fields.
func inFormat(t testing.TB, format Format, text string) []byte {
	t.Helper()
	if format == JSON {
		return []byte(text)
	}
	in := json.NewDecoder(strings.NewReader(text))
	in.UseNumber()
	var pack func() []byte
	pack = func() []byte {
		token, err := in.Token()
		if err != nil {
			t.Fatal(err)
		}
		if delimiter, ok := token.(json.Delim); ok {
			var entries []byte
			count := 0
			for ; in.More(); count++ {
				entries = append(entries, pack()...)
			}
			_, _ = in.Token()
			var header bytes.Buffer
			if out := msgpack.NewEncoder(&header); delimiter == '[' {
				_ = out.EncodeArrayLen(count)
			} else {
				_ = out.EncodeMapLen(count / 2)
			}
			return append(header.Bytes(), entries...)
		}
		if n, ok := token.(json.Number); ok {
			if token, err = n.Int64(); err != nil {
				if token, err = strconv.ParseUint(n.String(), 10, 64); err != nil {
					token, _ = n.Float64()
				}
			}
		}
		packed, _ := msgpack.Marshal(token)
		return packed
	}
	return pack()
}

func TestStrictRequests(t *testing.T) {
	plain, shop := wiretest.Plain(1).Open(t).Graph(), wiretest.Shop().Open(t).Graph()
	for _, c := range []struct{ fields, want string }{
		{`"seeds": [1, 2.5]`, "seeds[1]: 2.5 is not an integer"},
		{`"seeds": [1, null]`, "seeds[1]: expected an id, found null"},
		{`"seeds": [true]`, "seeds[0]: expected an id"},
		{`"seeds": [1, "a"]`, "seeds[1]: the list mixes"},
		{`"seeds": [9223372036854775808]`, "seeds[0]: 9223372036854775808 is out of range"},
		{`"seeds": [1e30]`, "seeds[0]: 1e+30 is out of range"},
		{`"seeds": [[1]]`, "seeds: expected a flat list"},
		{`"seeds": 1`, "seeds: expected a list, found a number"},
		{`"seeds": {"dtype": "float32", "shape": [1], "data": [1.5]}`, "seeds: element 0: 1.5 is not an integer"},
		{`"seeds": {"dtype": "int8", "shape": [1], "data": [300]}`, "seeds.data[0]: 300 is out of range"},
		{`"seeds": {"data": [1], "dtype": "int64", "shape": [2]}`, "seeds: int64 of shape [2] takes 16 bytes"},
		{`"seeds": {"dtype": "int64", "data": [1]}`, "seeds: an array needs dtype, shape and data"},
		{`"seeds": [1], "seeds": [2]`, `the field "seeds" is repeated`},
		{`"seeds": [1], "seed": 2`, `unknown field "seed"`},
		{`"seeds": null`, `the field "seeds" is missing`},
		{`"seeds": [1], "split": "train"`, "only one of"},
		{`"seeds": [1], "rng_seed": -1`, "rng_seed: -1 is out of range"},
		{`"seeds": [1], "layout": "tree"`, `layout: "tree" is not one of blocks, subgraph`},
		{`"seeds": [1], "edge_ids": 1`, "edge_ids: expected true or false"},
		{`"seeds": [1], "features": "feat"`, "features: expected a list"},
		{`"seeds": [1], "seed_times": [1, [2]]`, "seed_times[1]: the list mixes"},
		{`"seeds": [1], "pair_labels": [1]`, "pair_labels: this needs pairs"},
		{`"seeds": [1], "epoch": {"batchsize": 1}`, `epoch: unknown field "batchsize"`},
		{`"seeds": [1], "epoch": {}, "rng_seed": 1`, "leave rng_seed out"},
		{`"pairs": [[1, 2, 3]]`, "pairs[0]: a pair is [src, dst]"},
		{`"pairs": [[1]]`, "pairs[0]: a pair is [src, dst]"},
		{`"pairs": [[1, 2]], "negatives": [[1], [2]]`, "need shape [1, K], not [2 1]"},
		{`"pairs": [[1, 2], [1, 2]], "negatives": [[1], [2, 3]]`, "negatives[1]: this list has 2 entries"},
		{`"seeds": [1], "fanouts": [{"k": 1, "kk": 2}]`, `fanouts[0]: unknown field "kk"`},
		{`"seeds": [1], "fanouts": [1.5]`, "fanouts[0]: 1.5 is not an integer"},
		{`"seeds": [1], "fanouts": [{"params": ` + strings.Repeat("[", 40) + strings.Repeat("]", 40) + `}]`, "--max-nesting"},
		{`"seeds": {"usr": []}`, `seeds.usr: unknown node type "usr"`},
		{`"seeds": {"user": []}, "fanouts": [{"a:b:c": 1}]`, `unknown edge type "a:b:c"`},
		{`"seeds": {"user": []}, "fanouts": {"user:buys:item": [1], "default": [1, 2]}`, "fanouts.default: this list has 2 fan-outs"},
		{`"seeds": {"user": ["a"]}, "seed_times": {"item": [1]}`, `0 for the 1 seeds of type "user"`},
		{`"pairs": {"user:buys:item": [], "user:follows:user": []}`, "of one edge type"},
	} {
		g, text := plain, "{"+c.fields+`, "fanouts": [1]}`
		if strings.Contains(text, `{"us`) {
			g = shop
		}
		if strings.Contains(c.fields, "fanouts") {
			text = "{" + c.fields + "}"
		}
		for _, format := range formats {
			err := Unmarshal(format, inFormat(t, format, text), &Sample{Graph: g})
			if err == nil || !strings.Contains(err.Error(), c.want) || fault.CodeOf(err) == fault.Internal {
				t.Errorf("%s as %s: got %v, want %q", text, format.ContentType(), err, c.want)
			}
		}
	}
}

func TestABodyCutAnywhereIsRefused(t *testing.T) {
	fixture := wiretest.Shop()
	g := fixture.Open(t).Graph()
	for _, format := range formats {
		body := inFormat(t, format, fixture.Cases[0].JSON)
		for n := 1; n < len(body); n++ {
			// The second size is what a client announced before it went away.
			for _, size := range []int{n, len(body)} {
				err := Read(format, bytes.NewReader(body[:n]), int64(size), Bounds{}, &Sample{Graph: g})
				if fault.CodeOf(err) != fault.Invalid || !strings.Contains(err.Error(), "cut off") {
					t.Fatalf("%q of %d bytes: %v", body[:n], size, err)
				}
			}
		}
		if err := Unmarshal(format, append(body, '1'), &Sample{Graph: g}); err == nil {
			t.Error("a byte after the message is ignored")
		}
	}
}

// reply returns the JSON of the batch that a request gives.
func reply(t testing.TB, src *source.Source, request *Sample) string {
	t.Helper()
	batch, err := src.Sample(t.Context(), &request.Request)
	if err != nil {
		t.Fatal(err)
	}
	defer batch.Release()
	return string(Marshal(JSON, &Batch{Batch: batch, Request: request}))
}

func TestEveryFormOfARequestGivesOneBatch(t *testing.T) {
	for _, fixture := range wiretest.Fixtures() {
		src := fixture.Open(t)
		for _, c := range fixture.Cases {
			inGo := &Sample{Request: c.Request, HasRNGSeed: true}
			want := reply(t, src, inGo)
			if !json.Valid([]byte(want)) || strings.Contains(want, "null") {
				t.Fatalf("%s gives %s", c.JSON, want)
			}
			for _, format := range formats {
				for _, body := range [][]byte{inFormat(t, format, c.JSON), Marshal(format, inGo)} {
					request := &Sample{Graph: src.Graph()}
					if err := Read(format, iotest.OneByteReader(bytes.NewReader(body)), -1, Bounds{}, request); err != nil {
						t.Fatalf("%q: %v", body, err)
					}
					if got := reply(t, src, request); got != want {
						t.Errorf("%q gives\n%s\nnot\n%s", body, got, want)
					}
				}
			}
		}
	}
}

func TestABatchSurvivesTheTrip(t *testing.T) {
	into := new(blocks.Batch) // reused, so that what one reply leaves behind would show in the next
	for _, fixture := range wiretest.Fixtures() {
		src := fixture.Open(t)
		for _, c := range fixture.Cases {
			request := &Sample{Graph: src.Graph(), Request: c.Request, Rows: true}
			batch, err := src.Sample(t.Context(), &c.Request)
			if err != nil {
				t.Fatal(err)
			}
			for _, format := range formats {
				if err := Unmarshal(format, Marshal(format, &Batch{Batch: batch, Request: request}), &Batch{Batch: into, Request: request}); err != nil {
					t.Fatalf("%s: %v", c.JSON, err)
				}
				if where := wiretest.Difference(batch, into); where != "" {
					t.Errorf("%s as %s: %s", c.JSON, format.ContentType(), where)
				}
			}
		}
	}
}

func TestTheOrderOfSeedTypesTravels(t *testing.T) {
	fixture := wiretest.Shop()
	src, request := fixture.Open(t), fixture.Cases[1].Request
	request.Seeds.Nodes = []sampler.NodeSeeds{request.Seeds.Nodes[1], request.Seeds.Nodes[0]}
	sent, received := &Sample{Request: request, HasRNGSeed: true}, &Sample{Graph: src.Graph()}
	if err := Unmarshal(MessagePack, Marshal(MessagePack, sent), received); err != nil || reply(t, src, sent) != reply(t, src, received) {
		t.Errorf("the trees are numbered differently, or: %v", err)
	}
}

func TestArraysAreAlignedAndPlainMessagePack(t *testing.T) {
	for padding := range 20 {
		for _, count := range []int{2, 3000} {
			values := make([]int64, count)
			values[0] = 0x0123456789abcdef
			data := blocks.TensorOf(values).Data
			body := Marshal(MessagePack, []any{strings.Repeat("x", padding), []int32{1, 2, 3}, make([]float32, 2001), values})
			if at := bytes.Index(body, data); at < 0 || at%8 != 0 {
				t.Fatalf("after %d bytes of text, the data starts at %d", padding, at)
			}
			var decoded []any
			if err := msgpack.Unmarshal(body, &decoded); err != nil {
				t.Fatal(err)
			}
			if array := decoded[3].(map[string]any); len(array) != 3 || array["dtype"] != "int64" || !bytes.Equal(array["data"].([]byte), data) {
				t.Fatalf("another decoder reads %v", array)
			}
		}
	}
}

func TestTensorsSurviveTheTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var sent, received blocks.Tensor
		sent.Reset(blocks.DType(rapid.IntRange(int(blocks.Bool), int(blocks.Float64)).Draw(t, "dtype")), rapid.SampledFrom([]int{0, 1, 3, 700}).Draw(t, "rows"), 2)
		pattern := rapid.SliceOfN(rapid.Byte(), 1, 50).Draw(t, "bytes")
		for i := range sent.Data {
			if sent.Data[i] = pattern[i%len(pattern)]; sent.DType == blocks.Bool {
				sent.Data[i] &= 1
			}
		}
		format := rapid.SampledFrom(formats).Draw(t, "format")
		if err := Unmarshal(format, Marshal(format, sent), &received); err != nil {
			t.Fatal(err)
		}
		if received.DType != sent.DType || !reflect.DeepEqual(received.Shape, sent.Shape) {
			t.Fatalf("got %s %v", received.DType, received.Shape)
		}
		for i, size := 0, sent.DType.Size(); i < 2*sent.Rows(); i++ {
			if !bytes.Equal(sent.Data[i*size:][:size], received.Data[i*size:][:size]) && !(math.IsNaN(sent.Float(i)) && math.IsNaN(received.Float(i))) {
				t.Fatalf("element %d is %v, not %v", i, received.Float(i), sent.Float(i))
			}
		}
	})
}

func TestJSONSpellsOutWhatItHasNoNumbersFor(t *testing.T) {
	got := Marshal(JSON, blocks.TensorOf([]float32{float32(math.NaN()), float32(math.Inf(1)), float32(math.Inf(-1)), 0.1}))
	if want := `{"dtype":"float32","shape":[4],"data":["NaN","Infinity","-Infinity",0.1]}`; string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestConvertRefusesWhatDoesNotFit(t *testing.T) {
	for dtype, value := range map[blocks.DType]float64{blocks.Float16: 1e6, blocks.Float32: 1e300, blocks.Uint8: -1, blocks.Int32: 0.5, blocks.Bool: 2} {
		if _, err := Convert(blocks.TensorOf([]float64{1, value}), dtype); err == nil || !strings.Contains(err.Error(), "element 1") {
			t.Errorf("%v as %s: %v", value, dtype, err)
		}
	}
}

func TestAsksSurviveTheTrip(t *testing.T) {
	full := draw.Ask{
		RNGSeed: math.MaxUint64, Hop: 2, Rows: []uint32{3}, Contexts: []uint64{4}, Times: []int64{-5}, Only: []uint32{6},
		Rule: draw.Rule{
			EdgeType: 1,
			Fanout:   draw.Fanout{K: 1, Replace: true, Direction: 1, Weight: "w", Sampler: "s", Params: json.RawMessage(`{"a": 1.0}`), TimeWindow: 1.5},
			Filter:   draw.Filter{Time: "t", TimeInclusive: true, Hide: []string{"h"}},
		},
		FloatTimes: true, Exclude: []uint64{7}, EdgeIDs: true, EdgeTimes: true, Columns: true, MaxEdges: 8,
	}
	for _, part := range []any{full, full.Fanout, full.Filter} {
		for field, value := range reflect.ValueOf(part).Fields() {
			if value.IsZero() && field.Name != "Among" { // which only saves work, and stays at home
				t.Errorf("set Ask.%s here, to show that it travels", field.Name)
			}
		}
	}
	var received Pick
	if err := Unmarshal(MessagePack, Marshal(MessagePack, &Pick{Part: 1, Asks: Asks{full}}), &received); err != nil || !reflect.DeepEqual(received.Asks[0], full) {
		t.Errorf("got %+v, %v", received, err)
	}
}
