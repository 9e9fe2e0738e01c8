package store

import (
	"slices"
	"testing"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/table"
	"example.com/hopfeed/test/harness"
)

func TestAFullDiskRefusesPushesAndLosesNone(t *testing.T) {
	const width = 1 << 18
	s := openStore(t, table.Options{State: t.TempDir(), NoSync: true}, floats(width))
	one := push(table.Add, []int64{1}, slices.Repeat([]float32{1}, width)...)
	free := harness.FillDisk(t, 3<<20+1<<19)
	var err error
	applied := uint64(0)
	for ; err == nil && applied < 10; applied++ {
		_, err = s.try(one.from("c", applied))
	}
	wantError(t, err, fault.DiskFull, "--state", "has not applied")
	if applied--; s.pull(1)[width-1] != float32(applied) {
		t.Fatalf("the row is %v after %d pushes", s.pull(1)[width-1], applied)
	}
	free()
	s.must(one.from("c", applied))
	if s.reopen(); s.pull(1)[width-1] != float32(applied+1) {
		t.Errorf("the row is %v after %d pushes", s.pull(1)[width-1], applied+1)
	}
}
