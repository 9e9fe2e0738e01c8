package sampler

import (
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/sample/draw"
)

// Engine checks jobs against one graph.
//
// Deprecated: use a source.Source, which has Check and Limits too, and samples.
type Engine struct{ kernel *draw.Kernel }

// Job is one batch for an [Engine] to check.
//
// Deprecated: use a source.Request.
type Job struct {
	Seeds   Seeds // resolved
	Layers  []Layer
	RNGSeed uint64
	Options
}

// NewEngine returns an engine for g.
//
// Deprecated: use source.New.
func NewEngine(g *graph.Graph, registry Registry, limits Limits) *Engine {
	return &Engine{NewKernel(g, registry, limits)}
}

// Limits returns the limits in force.
func (e *Engine) Limits() Limits { return Limits(e.kernel.Limits) }

// Check returns an error if the job cannot be sampled, whatever the ids of its seeds.
func (e *Engine) Check(job *Job) error {
	_, err := Compile(e.kernel, job.Seeds, job.Layers, job.Options)
	return err
}
