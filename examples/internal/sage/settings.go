package sage

import (
	"errors"
	"fmt"
	"slices"

	"example.com/hopfeed/sampler"
)

// Settings holds the flags that all the trainers have.
type Settings struct {
	Fanouts []int   `default:"10,10" help:"Neighbours per node at each hop, the seeds' hop first; one per layer."`
	Sampler string  `default:"uniform" help:"uniform, labor, or a name that the servers register."`
	Hidden  int     `default:"64" help:"Width of the hidden layers."`
	LR      float64 `default:"${lr=0.01}" help:"Adam's learning rate."`
	Epochs  int     `default:"10" help:"Passes over the training set."`
	Seed    uint64  `help:"Decides the first parameters, the order of the batches and every draw."`
}

// Validate is called once the flags are parsed.
func (s *Settings) Validate() error {
	switch {
	case len(s.Fanouts) == 0:
		return errors.New("--fanouts is empty")
	case s.Hidden < 1 || s.Epochs < 1 || !(s.LR > 0):
		return fmt.Errorf("--hidden (%d), --epochs (%d) and --lr (%v) must be above 0", s.Hidden, s.Epochs, s.LR)
	}
	return nil
}

// Layers returns what to sample at each hop.
func (s *Settings) Layers() (layers []sampler.Layer) {
	for _, k := range s.Fanouts {
		layers = append(layers, sampler.Fanout{K: k, Sampler: s.Sampler})
	}
	return layers
}

// Model returns a new model with a layer for each hop.
func (s *Settings) Model(inputs, outputs int) *Model {
	return New(s.Seed, slices.Concat([]int{inputs}, slices.Repeat([]int{s.Hidden}, len(s.Fanouts)-1), []int{outputs})...)
}

// The regularisation of the node classifiers.
const (
	Dropout     = 0.5
	WeightDecay = 5e-4
)
