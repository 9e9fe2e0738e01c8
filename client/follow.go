package client

import (
	"cmp"
	"context"
	"time"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/lease"
	"example.com/hopfeed/internal/net/cluster"
	"example.com/hopfeed/source"
)

// Follower is a client that moves on to a new import between requests, for a service that must
// not fail while its data is replaced. It is safe for concurrent use.
type Follower struct {
	address string
	options Options
	current lease.Slot[*source.Source]
	moving  chan struct{} // holds a value while a call connects to the new import
}

// Follow is [Connect] for a Follower. It notices a new import when it next calls a server, so
// leave Options.SampleHere off where all parts are mapped.
func Follow(ctx context.Context, address string, o Options) (*Follower, error) {
	f := &Follower{address: address, options: o, moving: make(chan struct{}, 1)}
	if err := f.connect(ctx); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *Follower) connect(ctx context.Context) error {
	src, err := connect(ctx, f.address, f.options, true)
	if err == nil {
		f.current.Set(src)
	}
	return err
}

// Use calls use with a source, which it must not keep. If that fails because the servers have
// another import by now, it calls use again with a source for that one.
func (f *Follower) Use(ctx context.Context, use func(*source.Source) error) error {
	giveUp := time.Now().Add(cmp.Or(f.options.Patience, cluster.DefaultPatience))
	for wait := time.Duration(0); ; wait = min(max(2*wait, 20*time.Millisecond), time.Second/2) {
		src, release, open := f.current.Get()
		if !open {
			return cluster.ErrClosed
		}
		err := func() error {
			defer release()
			return use(src)
		}()
		if fault.CodeOf(err) != fault.Mismatch || time.Now().After(giveUp) {
			return err
		}
		cluster.Pause(ctx, wait)
		if err := f.moveOn(ctx, src); err != nil && fault.CodeOf(err) != fault.Mismatch {
			return err
		}
	}
}

// moveOn replaces outdated, unless another call has already.
func (f *Follower) moveOn(ctx context.Context, outdated *source.Source) error {
	select {
	case f.moving <- struct{}{}:
		defer func() { <-f.moving }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	src, release, open := f.current.Get()
	if !open {
		return cluster.ErrClosed
	}
	if release(); src != outdated {
		return nil
	}
	return f.connect(ctx)
}

// Sample returns a batch that comes wholly from one import.
func (f *Follower) Sample(ctx context.Context, request *source.Request) (batch *blocks.Batch, err error) {
	err = f.Use(ctx, func(src *source.Source) (err error) {
		batch, err = src.Sample(ctx, request)
		return err
	})
	return batch, err
}

// Close disconnects, once the calls under way have ended.
func (f *Follower) Close() error { return f.current.Close() }
