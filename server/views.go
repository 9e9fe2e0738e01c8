package server

import (
	"slices"
	"sync"
	"time"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/lease"
	"example.com/hopfeed/internal/dataset/live"
	"example.com/hopfeed/source"
)

const (
	maxLastingViews = 32
	idleView        = time.Minute
)

// views keeps the views of a live graph that are likely to be read again: the last one of the latest
// version, and those of versions that requests have named. Forgetting one changes no reply.
type views struct {
	server   *Server
	imported *view

	mu   sync.Mutex
	kept []*keptView // the least recently used first
}

// keptView holds its snapshot until it has been dropped and its last request is answered.
type keptView struct {
	*view
	snapshot *live.Snapshot
	users    lease.Slot[*keptView]
	lasting  bool
	used     time.Time
}

// reads reports whether the view has the version of g, from the same compaction.
func (k *keptView) reads(g *graph.Graph) bool {
	_, own := k.graph.Changes()
	_, theirs := g.Changes()
	return own == theirs && k.graph.Version() == g.Version()
}

func (k *keptView) Close() error {
	k.streams.Close()
	k.snapshot.Release()
	return nil
}

// get returns the view of a version, or of live.Latest. A lasting one outlives later updates.
func (v *views) get(store *live.Store, version int64, lasting bool) (_ *view, release func(), err error) {
	snapshot, err := store.Acquire(version) // also for a kept one, which may have expired
	if err != nil {
		return nil, nil, err
	}
	v.mu.Lock()
	var found, dropped *keptView
	if i := slices.IndexFunc(v.kept, func(k *keptView) bool { return k.reads(snapshot.Graph) }); i >= 0 {
		found = v.kept[i]
		v.kept = slices.Delete(v.kept, i, i+1)
		defer snapshot.Release()
	} else {
		src, owner := source.ViewOf(v.imported.owner, snapshot.Graph)
		found = &keptView{view: v.server.newView(src, owner, v.imported.streams.Of(src)), snapshot: snapshot}
		found.users.Set(found)
	}
	found.lasting, found.used = found.lasting || lasting, time.Now()
	if i := slices.IndexFunc(v.kept, func(k *keptView) bool { return k.lasting == found.lasting }); i >= 0 && (!found.lasting || len(v.kept) > maxLastingViews) {
		dropped = v.kept[i]
		v.kept = slices.Delete(v.kept, i, i+1)
	}
	v.kept = append(v.kept, found)
	_, release, _ = found.users.Get()
	v.mu.Unlock()
	if dropped != nil {
		_ = dropped.users.Close()
	}
	return found.view, release, nil
}

// drop forgets the views that have not been asked for since a time.
func (v *views) drop(since time.Time) {
	v.mu.Lock()
	idle := 0
	for idle < len(v.kept) && !v.kept[idle].used.After(since) {
		idle++
	}
	dropped := slices.Clone(v.kept[:idle])
	v.kept = slices.Delete(v.kept, 0, idle)
	v.mu.Unlock()
	for _, k := range dropped {
		_ = k.users.Close()
	}
}
