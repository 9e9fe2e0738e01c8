// Package trusted is a sampler as a user would write one, in a package of its own.
package trusted

import (
	"bytes"
	"encoding/json"
	"fmt"

	"example.com/hopfeed/sampler"
)

// Edges draws K of a node's edges among those whose Column is at least Least. A node without any
// such edge draws among all, so that it is not left alone.
type Edges struct {
	K      int     `json:"-"`
	Column string  `json:"column"`
	Least  float64 `json:"least"`
}

// Sample makes Edges a sampler.Layer.
func (e Edges) Sample(chunk sampler.Chunk) error {
	values, err := chunk.EdgeColumn(e.Column)
	if err != nil {
		return err
	}
	var trusted []int
	for node := range chunk.Nodes() {
		trusted = trusted[:0]
		for i := range node.Degree() {
			if values.Float(node, i) >= e.Least {
				trusted = append(trusted, i)
			}
		}
		if len(trusted) == 0 {
			if err := sampler.Fixed(e.K).Sample(node.Chunk()); err != nil {
				return err
			}
		}
		node.Rand().Shuffle(len(trusted), func(i, j int) { trusted[i], trusted[j] = trusted[j], trusted[i] })
		for n, i := range trusted {
			if n == e.K {
				break
			}
			node.Pick(i)
		}
	}
	return nil
}

// Registry lets a request ask for Edges by name.
var Registry = sampler.Registry{
	"trusted": func(fanout sampler.Fanout) (sampler.Layer, error) {
		edges, params := Edges{K: fanout.K}, json.NewDecoder(bytes.NewReader(fanout.Params))
		params.DisallowUnknownFields()
		if err := params.Decode(&edges); err != nil {
			return nil, fmt.Errorf(`params must be like {"column": "weight", "least": 0.5}: %w`, err)
		}
		return edges, nil
	},
}

// ByName returns the layer that has a server with the Registry draw as e does.
func (e Edges) ByName() (sampler.Layer, error) {
	params, err := json.Marshal(e)
	return sampler.Fanout{K: e.K, Sampler: "trusted", Params: params}, err
}
