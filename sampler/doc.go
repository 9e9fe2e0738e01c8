// Package sampler chooses neighbours and expands seeds into batches. It does no I/O.
//
// A request has one [Layer] per hop. The first applies to the seeds and the next one further
// out, as in PyG; DGL lists its fan-outs the other way round.
//
//	[]sampler.Layer{sampler.Fixed(15), sampler.Full(), sampler.Fanout{K: 5, Weight: "rating"}}
//
// [Fanout] describes every built-in sampler. Your own is any type with a Sample method, or a
// [Func]: it sees each [Node] with its neighbours, edge columns and random stream, and picks.
// [Seeds] says where a batch starts, and [Options] holds what applies to all hops.
//
// A draw depends only on the request's seed, the hop, the edge type, the node and its time or
// tree. So a batch is the same bytes with any number of workers or parts, on any CPU.
//
// Programs sample through package source or loader.
package sampler
