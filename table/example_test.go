package table_test

import (
	"fmt"
	"log"
	"os"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/table"
)

func ExampleHost() {
	name := fmt.Sprint("example-", os.Getpid())
	extra, err := table.CreateHost(name, table.Field{Name: "feat", DType: blocks.Float32, Shape: []int{2}})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _, _ = extra.Close(), table.RemoveHost(name) }()
	feat := blocks.Column{Name: "feat", Tensor: blocks.TensorOf([]float32{1, 2, 3, 4}, 2, 2)}
	if err := extra.Put([]int64{-7, 1 << 60}, blocks.Columns{feat}); err != nil {
		log.Fatal(err)
	}

	// Any process on this machine can do the same after table.OpenHost(name).
	view, err := extra.View()
	if err != nil {
		log.Fatal(err)
	}
	defer view.Release()
	entry, found := view.Find(1 << 60)
	fmt.Println(entry.Field("feat").Float32s(), found)
	// Output: [3 4] true
}
