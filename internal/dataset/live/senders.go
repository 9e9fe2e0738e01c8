package live

import (
	"maps"
	"slices"

	"github.com/zeebo/xxh3"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
)

const (
	// Past maxSenders, the half that has been silent for longest is forgotten.
	maxSenders     = 1 << 16
	keptReceipts   = 64
	maxClientBytes = 256
)

// senders has each client's last updates. An entry is only ever appended to, so clones can share it.
type senders map[string][]sent

type sent struct {
	Seq          int64            `json:"seq"`
	Digest       uint64           `json:"digest"`
	Version      int64            `json:"version"`
	FirstEdgeIDs map[string]int64 `json:"first_edge_ids,omitempty"`
}

func (s senders) clone() senders {
	clone := senders{}
	maps.Copy(clone, s)
	return clone
}

// look returns the receipt of an update that has been applied before.
func (s senders) look(u *graph.Update, digest uint64) (_ graph.Receipt, repeated bool, _ error) {
	recent := s[u.Client]
	at := slices.IndexFunc(recent, func(earlier sent) bool { return earlier.Seq == u.Seq })
	switch {
	case u.Client == "" && u.Seq != 0:
		return graph.Receipt{}, false, fault.Invalidf("seq needs a client")
	case len(u.Client) > maxClientBytes:
		return graph.Receipt{}, false, fault.Invalidf("the client's name has %d bytes; the most is %d", len(u.Client), maxClientBytes)
	case len(recent) == 0 || u.Seq > recent[len(recent)-1].Seq:
		return graph.Receipt{}, false, nil
	case at < 0:
		return graph.Receipt{}, false, fault.New(fault.Conflict, "client %q is at seq %d, and %d is none of its last %d updates; it is not applied now",
			u.Client, recent[len(recent)-1].Seq, u.Seq, keptReceipts)
	case recent[at].Digest != digest:
		return graph.Receipt{}, false, fault.New(fault.Conflict, "client %q has sent another update as seq %d, which became version %d; go on from seq %d",
			u.Client, u.Seq, recent[at].Version, recent[len(recent)-1].Seq+1)
	}
	return graph.Receipt{Version: recent[at].Version, FirstEdgeIDs: recent[at].FirstEdgeIDs}, true, nil
}

func (s senders) add(u *graph.Update, digest uint64, receipt graph.Receipt) {
	if u.Client == "" {
		return
	}
	recent := s[u.Client]
	s[u.Client] = append(recent[max(0, len(recent)+1-keptReceipts):], sent{u.Seq, digest, receipt.Version, receipt.FirstEdgeIDs})
	if len(s) <= maxSenders {
		return
	}
	var versions []int64
	for _, recent := range s {
		versions = append(versions, recent[len(recent)-1].Version)
	}
	slices.Sort(versions)
	maps.DeleteFunc(s, func(_ string, recent []sent) bool { return recent[len(recent)-1].Version < versions[maxSenders/2] })
}

// digestOf sums a hash of each list in an update, so the order of types and columns does not count.
func digestOf(u *graph.Update) (sum uint64) {
	add := func(name string, data []byte, texts []string) {
		hash := xxh3.HashSeed(data, xxh3.HashString(name))
		for _, text := range texts {
			hash = xxh3.HashStringSeed(text, hash)
		}
		if len(data)+len(texts) > 0 {
			sum += hash
		}
	}
	addIDs := func(name string, ids blocks.IDs) { add(name, rawslice.Bytes(ids.Ints), ids.Text) }
	addRows := func(prefix string, rows graph.NewRows) {
		for _, column := range rows.Columns {
			add(prefix+column.Name, column.Data, nil)
		}
		for name, texts := range rows.Text {
			add(prefix+name, nil, texts)
		}
	}
	for _, t := range u.Nodes {
		addIDs("ids "+t.Type, t.IDs)
		addIDs("remove "+t.Type, t.Remove)
		addRows("nodes "+t.Type+":", t.NewRows)
	}
	for _, t := range u.Edges {
		addIDs("src "+t.Type, t.Src)
		addIDs("dst "+t.Type, t.Dst)
		addIDs("remove src "+t.Type, t.RemoveSrc)
		addIDs("remove dst "+t.Type, t.RemoveDst)
		addIDs("remove edges "+t.Type, blocks.IDs{Ints: t.Remove})
		addRows("edges "+t.Type+":", t.NewRows)
	}
	return sum
}
