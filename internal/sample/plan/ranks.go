package plan

import (
	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/sampler"
)

// team is some consecutive ranks and the seeds that they deal out in turn: all ranks and all
// seeds, or with OwnPart those of some parts.
type team struct {
	number int
	ranks  int
	size   int
	inputs []int64 // the seeds' rows in the input; nil if the team has them all
}

func (t team) input(place int) int64 {
	if t.inputs == nil {
		return int64(place)
	}
	return t.inputs[place]
}

// share is one rank's turns within its team.
type share struct {
	team team
	rank int
}

func (s share) place(turn int) int { return turn*s.team.ranks + s.rank%s.team.ranks }

func (s share) len() int { return (s.team.size - s.place(0) + s.team.ranks - 1) / s.team.ranks }

// teams have the same number of ranks each.
type teams []team

func formTeams(g *graph.Graph, seeds sampler.Seeds, s Settings) (teams, error) {
	count := min(s.WorldSize, g.Parts())
	if max(s.WorldSize, g.Parts())%count != 0 {
		return nil, fault.Invalidf("%d ranks cannot each take their own part's seeds from %d parts; one number must divide the other", s.WorldSize, g.Parts())
	}
	all := make(teams, count)
	for i := range all {
		all[i] = team{number: i, ranks: s.WorldSize / count}
	}
	var input int64
	return all, seeds.Rows(g, func(t *graph.NodeType, row uint32) {
		part := int(input) % g.Parts() // a seed outside the graph has no owner
		if row != blocks.NoRow {
			part, _ = t.Locate(row)
		}
		owner := &all[part/(g.Parts()/count)]
		owner.inputs = append(owner.inputs, input)
		owner.size++
		input++
	})
}

func (all teams) shareOf(rank int) share { return share{team: all[rank/all[0].ranks], rank: rank} }

// extremes returns the smallest and the largest share.
func (all teams) extremes() (fewest, most share) {
	for i, t := range all {
		if last := all.shareOf((i+1)*t.ranks - 1); i == 0 || last.len() < fewest.len() {
			fewest = last
		}
		if first := all.shareOf(i * t.ranks); i == 0 || first.len() > most.len() {
			most = first
		}
	}
	return fewest, most
}
