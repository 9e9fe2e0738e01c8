// Package loader feeds a trainer. Workers sample batches and attach their rows ahead of it, up to
// a bound, and it ranges over the results:
//
//	l, err := loader.New(src, loader.Options{
//		Seeds:     sampler.Split("train"),
//		Layers:    []sampler.Layer{sampler.Fixed(15), sampler.Fixed(10)},
//		BatchSize: 1024, Shuffle: true,
//		Features:  []string{"feat"}, Labels: []string{"label"},
//	})
//	defer l.Close()
//	epoch := l.Epoch(ctx, n)
//	for batch := range epoch.C {
//		step(batch)
//		batch.Release()
//	}
//	err = epoch.Err()
//
// The source is a folder opened with source.Open, or servers reached with client.Connect. Either
// way, and with any number of workers, a batch is the same bytes: it depends only on the options,
// the epoch and its place in the epoch. A client tries a failed call again, so an epoch rides out
// the restart of a server.
//
// To stop and go on later, save a batch's Next with the model and pass it to [Loader.Resume]. To
// learn why a trainer waits, print [Loader.Stats]. [Infer] computes a model's output for every
// node.
package loader
