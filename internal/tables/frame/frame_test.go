package frame_test

import (
	"bytes"
	"slices"
	"testing"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/tables/frame"
	"example.com/hopfeed/internal/tables/store"
)

// A frame reads the same whole, at any alignment, and as a stream; and what is read survives a
// round trip.
func FuzzFrame(f *testing.F) {
	join := func(call *store.Call, ids []int64, data []byte) []byte {
		pieces, _ := frame.Encode(call, ids, data)
		return slices.Concat(pieces...)
	}
	whole := join(&store.Call{Verb: store.VerbPush, Table: "t", Seq: 1 << 63}, []int64{-1, 2}, []byte("rows"))
	f.Add(whole)
	f.Add(whole[:len(whole)-5])
	f.Add([]byte{248, 255, 255, 255, 255, 255, 255, 255})
	f.Fuzz(func(t *testing.T, body []byte) {
		var call, streamed store.Call
		ids, data, err := frame.Decode(append([]byte{0}, body...)[1:], &call)
		streamedIDs, left, streamErr := frame.ReadHead(bytes.NewReader(body), int64(len(body)), 1<<20, &streamed)
		if err != nil || streamErr != nil {
			if fault.CodeOf(err) != fault.Invalid || fault.CodeOf(streamErr) != fault.Invalid {
				t.Fatalf("whole: %v; as a stream: %v", err, streamErr)
			}
			return
		}
		if !slices.Equal(ids, streamedIDs) || left != int64(len(data)) || call.Seq != streamed.Seq {
			t.Fatalf("whole: %v and %d bytes; as a stream: %v and %d", ids, len(data), streamedIDs, left)
		}
		idsAgain, dataAgain, err := frame.Decode(join(&store.Call{Seq: call.Seq}, ids, data), &streamed)
		if err != nil || !slices.Equal(ids, idsAgain) || !bytes.Equal(data, dataAgain) {
			t.Fatalf("after a round trip: %v, %q (%v)", idsAgain, dataAgain, err)
		}
	})
}
