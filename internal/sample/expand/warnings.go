package expand

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/sample/compiled"
	"example.com/hopfeed/internal/sample/draw"
	"example.com/hopfeed/sampler"
)

// probedSeeds is how many seeds or pairs are looked at for warnings.
const probedSeeds = 32

// probe looks at what the first few seeds of a request can draw.
type probe struct {
	*Expander
	picker  draw.Picker
	request *compiled.Request
	seeds   sampler.Seeds
	placed  blocks.Batch // the seeds alone
}

// Warnings names the settings of a request that probably leak the answer or leave batches empty.
func (e *Expander) Warnings(ctx context.Context, picker draw.Picker, request *compiled.Request, seeds sampler.Seeds) (warnings []string, _ error) {
	if len(request.Hops) == 0 || seeds.Len() == 0 {
		return nil, nil
	}
	p := &probe{Expander: e, picker: picker, request: request}
	first := make([]int64, min(seeds.Len(), probedSeeds))
	for i := range first {
		first[i] = int64(i)
	}
	seeds.Take(first, &p.seeds)
	for _, check := range []func(context.Context) (string, error){p.unusedTimes, p.untimedTypes, p.eventSeeds, p.visibleTargets} {
		warning, err := check(ctx)
		if err != nil {
			return nil, err
		}
		if warning != "" {
			warnings = append(warnings, warning)
		}
	}
	return warnings, nil
}

func (p *probe) unusedTimes(context.Context) (string, error) {
	for _, split := range p.request.Splits {
		if split.Split != nil && split.Times != nil && p.request.Time == "" {
			return fmt.Sprintf(`split %q gives each seed a time, but the batches ignore it and so hold the future; set time, usually to "time"`, split), nil
		}
	}
	return "", nil
}

func follows(rule *draw.Rule) bool { return rule.K != 0 || rule.Custom != nil || !rule.BuiltIn() }

// untimedTypes names the types that sampling by time reaches along edges without a time.
func (p *probe) untimedTypes(context.Context) (string, error) {
	if p.request.Time == "" {
		return "", nil
	}
	reached := map[*graph.NodeType]bool{}
	for _, nodes := range p.seeds.Nodes {
		t, _ := p.Graph.NodeType(nodes.Type)
		reached[t] = true
	}
	if p.seeds.Pairs != nil {
		t, _ := p.Graph.EdgeType(p.seeds.Pairs.Type)
		reached[t.Src], reached[t.Dst] = true, true
	}
	var untimed []string
	for _, rules := range p.request.Hops {
		var next []*graph.NodeType
		for i, t := range p.Graph.EdgeTypes {
			owners, neighbors := t.Ends(rules[i].Direction)
			if !reached[owners] || !follows(&rules[i]) {
				continue
			}
			// A row that is referred to is no newer than the row that refers to it.
			referred := rules[i].Direction == graph.In && strings.Contains(t.Name, ":rev_") && t.Count <= int64(owners.Count)
			if next = append(next, neighbors); rules[i].TimeColumn() == nil && !referred && !slices.Contains(untimed, t.Name) {
				untimed = append(untimed, t.Name)
			}
		}
		for _, t := range next {
			reached[t] = true
		}
	}
	if len(untimed) == 0 {
		return "", nil
	}
	return fmt.Sprintf("the edges of %q and the nodes that they reach have no column %q, so all are drawn, those of the future too; "+
		"give them a time at import (a table can take one through a reference, as in time: raceId.date), or a fan-out of 0", untimed, p.request.Time), nil
}

// place finds the rows and the times of the seeds.
func (p *probe) place(ctx context.Context) error {
	alone := *p.request
	alone.Hops, alone.Induced, alone.Negatives = nil, false, sampler.Negatives{}
	return p.Expand(ctx, p.picker, &alone, p.seeds, 0, 0, &p.placed)
}

// haveEdges counts the nodes, at some positions, that have an edge to draw under a rule's filter.
// If only is not nil, it gives each the row that the edge must lead to.
func (p *probe) haveEdges(ctx context.Context, rule draw.Rule, positions []int32, only []uint32) (int, error) {
	owners, _ := p.Graph.EdgeTypes[rule.EdgeType].Ends(rule.Direction)
	set := &p.placed.NodeSets[owners.Index]
	ask := draw.Ask{Rule: rule.Whole(), FloatTimes: set.Times.DType == blocks.Float64, MaxEdges: len(positions)}
	ask.K = 1
	for i, position := range positions {
		if set.Rows[position] == blocks.NoRow {
			continue
		}
		if ask.Rows = append(ask.Rows, set.Rows[position]); only != nil {
			ask.Only = append(ask.Only, only[i])
		}
		if rule.Time != "" {
			ask.Times = append(ask.Times, rawslice.Cast[int64](set.Times.Data)[position])
		}
	}
	answers := make([]draw.Answer, 1)
	err := p.picker.Pick(ctx, []draw.Ask{ask}, answers)
	return len(answers[0].Rows), err
}

// eventSeeds finds seeds whose edges all have the seeds' own time, which the strict rule leaves out.
func (p *probe) eventSeeds(ctx context.Context) (string, error) {
	if p.request.Time == "" || p.request.TimeInclusive || p.seeds.Pairs != nil {
		return "", nil
	}
	if err := p.place(ctx); err != nil {
		return "", err
	}
	for _, rule := range p.request.Hops[0] {
		t := p.Graph.EdgeTypes[rule.EdgeType]
		owners, _ := t.Ends(rule.Direction)
		seeds := p.placed.NodeSets[owners.Index].SeedIndex
		if len(seeds) == 0 || !follows(&rule) || rule.TimeColumn() == nil {
			continue
		}
		earlier, err := p.haveEdges(ctx, rule, seeds, nil)
		if err != nil {
			return "", err
		}
		if rule.TimeInclusive = true; earlier > 0 {
			continue
		}
		if equal, err := p.haveEdges(ctx, rule, seeds, nil); err != nil {
			return "", err
		} else if 2*equal > len(seeds) {
			return fmt.Sprintf("the seeds get no edges of %q: those have the seeds' own time, and only what is strictly earlier is drawn; "+
				"set time_inclusive, or give later seed_times", t), nil
		}
	}
	return "", nil
}

// visibleTargets finds pairs whose sources can draw the reverse of the edge that is to be predicted.
func (p *probe) visibleTargets(ctx context.Context) (string, error) {
	o := &p.request.Options
	if p.seeds.Pairs == nil || o.Exclude == sampler.ExcludeAlways || o.Exclude == sampler.ExcludeUnlessTimed && o.Time == "" {
		return "", nil
	}
	if err := p.place(ctx); err != nil {
		return "", err
	}
	pairs := &p.placed.Pairs
	var sources []int32
	var destinations []uint32
	for pair := range slices.Chunk(pairs.Positive, 2) {
		sources, destinations = append(sources, pair[0]), append(destinations, p.placed.NodeSets[pairs.Dst].Rows[pair[1]])
	}
	for _, rule := range p.request.Hops[0] {
		t := p.Graph.EdgeTypes[rule.EdgeType]
		owners, neighbors := t.Ends(rule.Direction)
		isHistory := draw.EdgeColumn(t, rule.Time) != nil && !rule.TimeInclusive
		if owners.Index != pairs.Src || neighbors.Index != pairs.Dst || !follows(&rule) || isHistory {
			continue
		}
		if visible, err := p.haveEdges(ctx, rule, sources, destinations); err != nil {
			return "", err
		} else if 2*visible > len(sources) {
			as := ""
			if t.Name != "" {
				as = fmt.Sprintf(" as edges of %q", t)
			}
			return "the batches hold the links that are to be predicted, turned round" + as + "; set exclude, or hide their split", nil
		}
	}
	return "", nil
}
