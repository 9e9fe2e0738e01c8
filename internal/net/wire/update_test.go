package wire

import (
	"strings"
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
)

// schemaOf returns all that reading an update needs of a graph.
func schemaOf(typed bool) *graph.Graph {
	users := &graph.NodeType{Columns: []*graph.Column{
		{Name: "feat", DType: blocks.Float32, Shape: []int{2}},
		{Name: "kind", DType: blocks.Int64, Classes: []string{"a"}},
		{Name: "joined", DType: blocks.Int64, Kind: graph.Dates},
		{Name: "tags", DType: blocks.Int64, Shape: []int{2}, Kind: graph.Lists, Classes: []string{"a"}},
		{Name: "sizes", DType: blocks.Float32, Shape: []int{2}, Kind: graph.Lists},
	}}
	g := &graph.Graph{NodeTypes: []*graph.NodeType{users}, EdgeTypes: []*graph.EdgeType{{}}}
	for _, column := range users.Columns {
		column.Nodes = users
	}
	if typed {
		users.Name, g.EdgeTypes[0].Name = "user", "user:buys:item"
		g.NodeTypes = append(g.NodeTypes, &graph.NodeType{Name: "item", Index: 1})
	}
	return g
}

func TestUpdatesKeepTheirMeaningThroughBothFormats(t *testing.T) {
	nodes := func(data string) string { return `{"nodes":{"ids":[1,2],"data":{` + data + `}}}` }
	for _, c := range []struct{ given, want string }{
		{`{"nodes": null}`, `{}`},
		{
			`{"edges": {"pairs": [[40, 3], [41, 40]]}, "remove_edges": [2], "remove_pairs": [[1, 0]], "remove_nodes": [9], "client": "c", "seq": 0}`,
			`{"edges":{"src":[40,41],"dst":[3,40]},"remove_nodes":[9],"remove_edges":[2],"remove_pairs":[[1,0]],"client":"c","seq":0}`,
		},
		{
			`{"remove_nodes": {"item": [1], "user": ["a"]}, "edges": {"pairs": [["b", 2]]}, "existing": "keep", "create_nodes": true}`,
			`{"edges":{"user:buys:item":{"src":["b"],"dst":[2]}},"remove_nodes":{"item":[1],"user":["a"]},"existing":"keep","create_nodes":true}`,
		},
		{nodes(`"feat": [[1, null], ["NaN", 2]]`), nodes(`"feat":{"dtype":"float64","shape":[2,2],"data":[1,"NaN","NaN",2]}`)},
		{nodes(`"kind": [null, "NaN"]`), nodes(`"kind":["","NaN"]`)},
		{nodes(`"kind": [null, 3]`), nodes(`"kind":{"dtype":"int64","shape":[2],"data":[-1,3]}`)},
		{nodes(`"joined": ["2021-06-01", null]`), nodes(`"joined":["2021-06-01",""]`)},
		{nodes(`"joined": [5, null]`), nodes(`"joined":{"dtype":"int64","shape":[2],"data":[5,9223372036854775807]}`)},
		{nodes(`"tags": [null, ["x"]]`), nodes(`"tags":["","","x",""]`)},
		{nodes(`"sizes": [[1], []]`), nodes(`"sizes":{"dtype":"float64","shape":[2,2],"data":[1,"NaN","NaN","NaN"]}`)},
	} {
		g := schemaOf(strings.Contains(c.given, "item"))
		for _, format := range formats {
			first, second := &Update{Graph: g}, &Update{Graph: g}
			if err := Unmarshal(format, inFormat(t, format, c.given), first); err != nil {
				t.Fatalf("%s: %v", c.given, err)
			}
			if err := Unmarshal(format, Marshal(format, first), second); err != nil {
				t.Fatalf("%s, written again: %v", c.given, err)
			}
			if got := string(Marshal(JSON, second)); got != c.want {
				t.Errorf("%s\n got %s\nwant %s", c.given, got, c.want)
			}
		}
	}
}

func TestBadUpdatesNameTheirField(t *testing.T) {
	for given, want := range map[string]string{
		`{"node": {}}`:                       `unknown field "node"`,
		`{"client": "c"}`:                    "client and seq go together",
		`{"nodes": {"data": {}}}`:            `nodes: the field "ids" is missing`,
		`{"edges": {"src": [1], "dst": []}}`: "edges: src has 1 ids, and dst 0",
		`{"edges": {"src": [1], "dst": [1], "pairs": [[1, 2]]}}`:     "but not both",
		`{"edges": {"pairs": [[1, 2]], "data": {"w": [1]}}}`:         "edges.data.w: the data set has no such column",
		`{"nodes": {"ids": [1], "data": {"kind": ["a", 1]}}}`:        "nodes.data.kind[1]: the list mixes text with numbers",
		`{"nodes": {"ids": [1], "data": {"tags": [["a","b","c"]]}}}`: "nodes.data.tags[0]: this list has 3 entries",
	} {
		if err := Unmarshal(JSON, []byte(given), &Update{Graph: schemaOf(false)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", given, err, want)
		}
	}
}
