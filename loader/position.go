package loader

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/sampler"
)

// runSettings holds, by name, what decides a run's batches. A saved position carries it as a URL's
// query. Settings at their zero value are left out, so a new option invalidates no position.
type runSettings url.Values

// settingsOf describes a run over seeds, which are resolved. Columns are no part of it. Nor is the
// rank, because every rank may go on from the position that one of them saved.
func settingsOf(g *graph.Graph, o *Options, seeds sampler.Seeds) runSettings {
	s := runSettings{}
	s.set("data_set", g.Lineage())
	s.set("version", g.Version())
	s.set("split", o.Seeds.Split)
	s.set("seeds", describeSeeds(seeds))
	s.set("batch_size", o.BatchSize)
	s.set("batch_edges", o.BatchEdges)
	s.set("shuffle", o.Shuffle)
	s.set("drop_last", o.DropLast)
	s.set("seed", o.Seed)
	s.set("world_size", cmp.Or(o.WorldSize, 1))
	if o.OwnPart {
		s.set("own_part", g.Assignment())
	}
	hops := make([]string, len(o.Layers))
	for i, layer := range o.Layers {
		hops[i] = describeLayer(layer)
	}
	s.set("fanouts", strings.Join(hops, ","))
	sampling := o.Sampling
	sampling.EdgeIDs, sampling.Pad = false, sampler.Padding{}
	s.set("sampling", describeFields(reflect.ValueOf(sampling)))
	return s
}

func (s runSettings) set(name string, value any) {
	if !reflect.ValueOf(value).IsZero() {
		s[name] = []string{fmt.Sprint(value)}
	}
}

// ofRank adds the rank, for a position that lists the batches which this rank delivered early.
func (s runSettings) ofRank(rank int) runSettings {
	s = maps.Clone(s)
	s.set("rank", rank)
	return s
}

func (s runSettings) String() string { return url.Values(s).Encode() }

// differences names each setting that was another when a position was saved.
func (s runSettings) differences(saved url.Values) (found []string) {
	both := maps.Clone(s)
	maps.Copy(both, saved)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		if was, is := saved.Get(name), url.Values(s).Get(name); was != is {
			found = append(found, fmt.Sprintf("%s was %s and is now %s", name, cmp.Or(was, "not set"), cmp.Or(is, "not set")))
		}
	}
	return found
}

func describeSeeds(seeds sampler.Seeds) string {
	hash := xxh3.New()
	add := func(typeName string, ids blocks.IDs) {
		_, _ = fmt.Fprintf(hash, "%q %d", typeName, ids.Len())
		_, _ = hash.Write(rawslice.Bytes(ids.Ints))
		for _, id := range ids.Text {
			_, _ = hash.WriteString(id)
			_, _ = hash.WriteString("\x00")
		}
	}
	for _, nodes := range seeds.Nodes {
		add(nodes.Type, nodes.IDs)
	}
	if p := seeds.Pairs; p != nil {
		add(p.Type, p.Src)
		add(p.Type, p.Dst)
		add(p.Type, p.Candidates)
	}
	_, _ = hash.Write(seeds.Times.Data)
	_, _ = hash.Write(rawslice.Bytes(seeds.Subgraphs))
	return fmt.Sprintf("%d (checksum %016x)", seeds.Len(), hash.Sum64())
}

func describeLayer(layer sampler.Layer) string {
	switch layer := layer.(type) {
	case sampler.Fanout:
		k := strconv.Itoa(layer.K)
		layer.K = 0
		return k + describeFields(reflect.ValueOf(layer))
	case sampler.ByType:
		var each []string
		for _, name := range slices.Sorted(maps.Keys(layer.Types)) {
			each = append(each, name+":"+describeLayer(layer.Types[name]))
		}
		return "{" + strings.Join(append(each, describeLayer(layer.Default)), " ") + "}"
	case nil:
		return "none"
	default:
		return "custom"
	}
}

// describeFields lists the fields of a struct that are set. Positions store the result, so it
// rests on the fields' names and plain values, which are promised, and on no String method.
func describeFields(v reflect.Value) string {
	var set []string
	for field, value := range v.Fields() {
		var text string
		switch {
		case value.IsZero() || value.Kind() == reflect.Slice && value.Len() == 0:
		case value.Kind() == reflect.Struct:
			text = describeFields(value)
		case value.CanUint():
			text = strconv.FormatUint(value.Uint(), 10)
		default:
			text = fmt.Sprint(value)
		}
		if text != "" {
			set = append(set, field.Name+":"+text)
		}
	}
	if len(set) == 0 {
		return ""
	}
	return "{" + strings.Join(set, " ") + "}"
}

// stamps holds the settings of a loader's positions in their saved form.
type stamps struct{ ofAllRanks, ofOwnRank string }

// position returns what a batch carries as its Next.
func (s *schedule) position(next blocks.Position) blocks.Position {
	at := s.Position(next.Epoch, next.Batch)
	if at.Settings = s.stamps.ofAllRanks; len(next.Done) > 0 {
		at.Done, at.Settings = slices.Clone(next.Done), s.stamps.ofOwnRank
	}
	return at
}

// checkPosition refuses a position from which the loader would skip, repeat or change batches.
// The start of an epoch fits every loader.
func (s *schedule) checkPosition(at blocks.Position) error {
	if at.Epoch < 0 {
		return fault.Invalidf("the epoch is %d; epochs count from 0", at.Epoch)
	}
	if at.Settings != "" && isWithinEpoch(at) {
		saved, err := url.ParseQuery(at.Settings)
		if err != nil {
			return fault.Invalidf("the position's settings are damaged: %w", err)
		}
		own := s.settings
		if len(at.Done) > 0 {
			own = own.ofRank(s.options.Rank)
		}
		if found := own.differences(saved); len(found) > 0 {
			return fault.Invalidf("the position is from another run: %s. Restore that, or start epoch %d again with Epoch",
				strings.Join(found, "; "), at.Epoch)
		}
	}
	batches := s.Len()
	if done := at.Done; at.Batch < 0 || at.Batch > batches || len(done) > 0 && (done[0] <= at.Batch || done[len(done)-1] >= batches) {
		return fault.Invalidf("batch %d, with %v done early, is not in an epoch of %d batches; was the position saved with other options?",
			at.Batch, done, batches)
	}
	return nil
}

func isWithinEpoch(at blocks.Position) bool { return at.Batch != 0 || len(at.Done) > 0 }

// advance returns the position once a batch has been delivered, and leaves at as it is.
func advance(at blocks.Position, batch int) blocks.Position {
	if batch > at.Batch {
		index, _ := slices.BinarySearch(at.Done, batch)
		at.Done = slices.Insert(slices.Clone(at.Done), index, batch)
		return at
	}
	for at.Batch++; len(at.Done) > 0 && at.Done[0] == at.Batch; at.Batch++ {
		at.Done = at.Done[1:]
	}
	if len(at.Done) == 0 {
		at.Done = nil
	}
	return at
}
