package client_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/client"
	"example.com/hopfeed/internal/dataset/partition"
	"example.com/hopfeed/internal/net/wire/wiretest"
	"example.com/hopfeed/internal/tables/frame"
	"example.com/hopfeed/internal/tables/store"
	"example.com/hopfeed/sampler"
	"example.com/hopfeed/server"
	"example.com/hopfeed/source"
	"example.com/hopfeed/table"
	"example.com/hopfeed/test/harness"
)

// FuzzTableReplies has a server of two parts describe a table with any bytes, and answer every
// pull, push, scan and poll for changes with any others. A client may fail, but not crash.
func FuzzTableReplies(f *testing.F) {
	dir := harness.Partition(f, harness.Open(f, wiretest.Shop().Save(f)), 2, partition.WriteOptions{})
	honest, _ := wiretest.Serve(f, func(ctx context.Context) (*server.Server, error) {
		return server.New(ctx, server.Config{Data: dir, Listen: "127.0.0.1:0", Log: io.Discard})
	})
	target, _ := url.Parse(honest.URL())
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = &http.Transport{DisableKeepAlives: true}
	var description, answer atomic.Pointer[[]byte]
	var calls atomic.Int32
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/peer/table" {
			proxy.ServeHTTP(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		reply := *answer.Load()
		if bytes.Contains(body, []byte(`"verb":"list"`)) {
			reply = *description.Load()
		} else if calls.Add(1) > 12 { // a scan or a wait could go on for ever
			reply = nil
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(reply)))
		_, _ = w.Write(reply)
	}))
	f.Cleanup(front.Close)
	src, err := client.Connect(f.Context(), front.URL, client.Options{Patience: time.Second, Limits: sampler.Limits{Bytes: 1 << 20}})
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = src.Close() })

	join := func(reply store.Reply, ids []int64, data []byte) []byte {
		pieces, _ := frame.Encode(&reply, ids, data)
		return bytes.Join(pieces, nil)
	}
	for _, spec := range []table.Spec{
		{DType: blocks.Int8},
		{DType: blocks.Int8, NodeType: "user"},
		{DType: blocks.Int8, Rows: 2, Sync: &table.Sync{Workers: 1, Timeout: 1}},
	} {
		described := join(store.Reply{Tables: []table.Info{{Name: "t", Spec: spec}}, Tags: []uint64{1}}, nil, nil)
		f.Add(described, join(store.Reply{Receipt: table.Receipt{Accepted: true}, RowBytes: 1}, nil, []byte{7}))
		f.Add(described, join(store.Reply{Cursor: store.Cursor{Life: 1}, Runs: []store.Run{{Op: table.Add, Count: 2}}}, []int64{1, 2}, nil))
	}
	f.Fuzz(func(t *testing.T, described, answered []byte) {
		description.Store(&described)
		answer.Store(&answered)
		calls.Store(0)
		ctx, ids := t.Context(), blocks.IDs{Ints: []int64{1}}
		_, listed := src.Table(ctx, "t") // which replaces what the source knew
		_, pulled := src.Pull(ctx, table.Pull{Table: "t", IDs: ids})
		_, pushed := src.Push(ctx, table.Push{Table: "t", Op: table.Assign, IDs: ids, Rows: blocks.TensorOf([]int8{1})})
		_, _, polled := src.Changes(ctx, "t", "", 0)
		_, scanned := src.WrittenIDs(ctx, "t")
		for _, err := range []error{listed, pulled, pushed, polled, scanned} {
			if _, crashed := errors.AsType[runtime.Error](err); crashed || source.CodeOf(err) == source.CodeInternal {
				t.Error(err)
			}
		}
	})
}
