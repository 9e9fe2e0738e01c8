package expand

import (
	"context"
	"sync"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/sample/draw"
)

// Detacher is a picker that can have work go on after its own request has ended.
type Detacher interface {
	// Detach runs work in the background, with a picker for the same snapshot, and then calls done.
	// If too much is running already, it calls done at once with an error.
	Detach(work func(context.Context, draw.Picker) error, done func(error))
	// Await returns once the event has happened or the context has ended, and holds no worker meanwhile.
	Await(ctx context.Context, event <-chan struct{})
}

// preparations are shared by the versions of a graph, which their keys name.
type preparations struct {
	coverages   prepared[coverageKey, *coverage]
	clusterings prepared[clusteringKey, clustering]
}

// keptPreparations bounds those of one kind that an expander has, finished or not.
const keptPreparations = 4

// prepared keeps what takes a pass over the whole graph. That may outlast a request's deadline, so it is
// made in the background, and a retry finds it further on.
type prepared[K comparable, V any] struct {
	mu    sync.Mutex
	items map[K]*preparation[V]
}

type preparation[V any] struct {
	done  chan struct{}
	value V
	err   error
}

func (p *preparation[V]) finished() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *prepared[K, V]) get(ctx context.Context, picker draw.Picker, key K, what string, build func(context.Context, draw.Picker) (V, error)) (value V, _ error) {
	detacher := picker.(Detacher)
	item, isNew := p.entry(key)
	if item == nil {
		return value, fault.New(fault.Overloaded, "%s is being computed for %d other settings; try again later", what, keptPreparations)
	}
	if isNew {
		detacher.Detach(func(ctx context.Context, picker draw.Picker) (err error) {
			item.value, err = build(ctx, picker)
			return err
		}, func(err error) {
			item.err = err
			close(item.done)
		})
	}
	if !item.finished() {
		detacher.Await(ctx, item.done)
	}
	if !item.finished() {
		return value, fault.New(fault.Unavailable, "%s is still being computed; try again: %w", what, context.Cause(ctx))
	}
	return item.value, item.err
}

// entry returns the preparation of a key, or nil if there is no room. One that failed starts again,
// unless the request was at fault.
func (p *prepared[K, V]) entry(key K) (item *preparation[V], isNew bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if item = p.items[key]; item != nil && (!item.finished() || item.err == nil || fault.CodeOf(item.err) == fault.Invalid) {
		return item, false
	}
	delete(p.items, key)
	for other, kept := range p.items {
		if len(p.items) == keptPreparations && kept.finished() {
			delete(p.items, other)
		}
	}
	if len(p.items) == keptPreparations {
		return nil, false
	}
	if p.items == nil {
		p.items = map[K]*preparation[V]{}
	}
	p.items[key] = &preparation[V]{done: make(chan struct{})}
	return p.items[key], true
}
