package wire_test

import (
	"testing"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/internal/tables/store"
	"example.com/hopfeed/table"
)

// Whatever body is sent, a push is either refused as invalid or has exactly a row for each id.
func FuzzPush(f *testing.F) {
	f.Add([]byte(`{"table":"t","op":"add","ids":[8,3],"data":[[1,2],[3,4]],"client":"c","seq":1}`), false)
	f.Add([]byte(`{"table":"t","op":"gradient","ids":["a"],"data":[1,"NaN"],"dtype":"float32","shape":[1,2]}`), false)
	f.Add(wire.Marshal(wire.MessagePack, &wire.Push{
		Table: "t", Op: table.Assign, IDs: &blocks.IDs{Ints: []int64{1}}, Data: wire.PushedRows{Tensor: blocks.TensorOf([]float32{1, 2}, 1, 2)},
	}), true)
	spec := &table.Spec{DType: blocks.Float32, Shape: []int{2}, Optimizer: &table.Optimizer{Name: "sgd", LR: 1}}
	f.Fuzz(func(t *testing.T, body []byte, packed bool) {
		var message wire.Push
		var push table.Push
		err := wire.Unmarshal(map[bool]wire.Format{true: wire.MessagePack}[packed], body, &message)
		if err == nil {
			push, err = message.For(spec)
		}
		if err == nil {
			err = store.CheckPush(spec, &push)
		}
		switch code := fault.CodeOf(err); {
		case err != nil && code != fault.Invalid && code != fault.Limit:
			t.Errorf("%v has code %s", err, code)
		case err == nil && push.Op != table.Delete && len(push.Rows.Data) != push.IDs.Len()*spec.RowBytes():
			t.Errorf("%d ids were accepted with %d bytes", push.IDs.Len(), len(push.Rows.Data))
		}
	})
}
