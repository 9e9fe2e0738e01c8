package disk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/base/rowcopy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

// device is a file in memory that insists on what direct I/O does, and counts its reads.
type device struct {
	mapping
	rowBytes int
	read     atomic.Int64
	before   func(offset int64, size int) error
}

func newDevice(rows, rowBytes int) *device {
	d := &device{mapping: make(mapping, rows*rowBytes), rowBytes: rowBytes}
	_, _ = rand.NewChaCha8([32]byte{byte(rowBytes)}).Read(d.mapping)
	return d
}

func (d *device) ReadAt(into []byte, offset int64) (int, error) {
	if (int(offset)|len(into)|int(rawslice.Address(into)))%pageBytes != 0 {
		return 0, syscall.EINVAL
	}
	if d.before != nil {
		if err := d.before(offset, len(into)); err != nil {
			return 0, err
		}
	}
	d.read.Add(int64(len(into)))
	return d.mapping.ReadAt(into, offset)
}

func (d *device) spec() Spec {
	return Spec{Name: "feat.bin", From: d, Bytes: int64(len(d.mapping)), RowBytes: d.rowBytes}
}

func (d *device) draw(random *rand.Rand, count int) []uint64 {
	indexes := make([]uint64, count)
	for i := range indexes {
		indexes[i] = random.Uint64N(uint64(len(d.mapping) / d.rowBytes))
	}
	return indexes
}

// check reads rows to positions in reverse, and compares them with the file's.
func (d *device) check(ctx context.Context, f *File, indexes []uint64) (Usage, error) {
	size := d.rowBytes
	got, want, positions := make([]byte, len(indexes)*size), make([]byte, len(indexes)*size), make([]uint32, len(indexes))
	for i, index := range indexes {
		positions[i] = uint32(len(indexes) - 1 - i)
		copy(want[int(positions[i])*size:][:size], d.mapping[int(index)*size:])
	}
	usage, err := f.Read(ctx, nil, positions, indexes, func(positions []uint32, from []byte, indexes []uint64) {
		rowcopy.Copy(got, positions, from, indexes, size)
	})
	if err == nil && !bytes.Equal(got, want) {
		err = errors.New("the rows differ")
	}
	return usage, err
}

// train announces each batch on one goroutine and reads it on another, early or late.
func (d *device) train(ctx context.Context, f *File, stream uint64, batches [][]uint64) error {
	ctx, stop := context.WithCancel(ctx)
	announced := make(chan int, 64)
	var ahead sync.WaitGroup
	ahead.Go(func() {
		for step := 0; step < len(batches) && ctx.Err() == nil; step++ {
			announced <- step
			ctx, stop := context.WithTimeout(ctx, 20*time.Millisecond)
			_ = f.Announce(ctx, Turn{Stream: stream, Step: int64(step), Passed: int64(step - 8)}, batches[step])
			stop()
		}
		close(announced)
	})
	var err error
	for step := range announced {
		if err == nil {
			_, err = d.check(ctx, f, batches[step])
		}
	}
	stop()
	ahead.Wait()
	f.tier.Forget(Turn{Stream: stream, Passed: math.MaxInt64})
	return err
}

func open(t *testing.T, memory int64, specs ...Spec) *Tier {
	t.Helper()
	tier, err := New(Memory{Bytes: memory}, specs)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := tier.Close(); err != nil {
			t.Error(err)
		}
	})
	return tier
}

func TestRowsAreThoseOfTheFileForAnyMemoryAndTrainers(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			var devices []*device
			var specs []Spec
			for range 1 + random.IntN(3) {
				rowBytes := []int{1, 12, 50, 400, 4096, 40_004}[random.IntN(6)]
				d := newDevice(1+random.IntN(3<<20/rowBytes), rowBytes)
				spec := d.spec()
				if random.IntN(2) == 0 {
					spec.Heat = func(index uint64) uint64 { return index % 7 }
				}
				spec.Unused = random.IntN(5) == 0
				devices, specs = append(devices, d), append(specs, spec)
			}
			tier := open(t, random.Int64N(5<<20), specs...)
			var trainers sync.WaitGroup
			for stream := range uint64(1 + random.IntN(4)) {
				which := random.IntN(len(devices))
				d, batches := devices[which], make([][]uint64, 12)
				for i := range batches {
					batches[i] = d.draw(random, random.IntN(min(6000, 2<<20/d.rowBytes)))
				}
				trainers.Go(func() {
					if err := d.train(t.Context(), tier.files[which], stream, batches); err != nil {
						t.Error(err)
					}
				})
			}
			trainers.Wait()
			tier.mu.Lock()
			defer tier.mu.Unlock()
			for _, f := range tier.files {
				for _, k := range f.tickets {
					if k.reader != hotReader {
						t.Errorf("a ticket of %d rows is left", k.count)
					}
					tier.used -= k.list.bytes()
					defer func() { tier.used += k.list.bytes() }()
				}
			}
			if tier.used != 0 {
				t.Errorf("%d bytes are still in use", tier.used)
			}
		})
	}
}

func TestOneTurnServesManyAnnouncedBatches(t *testing.T) {
	d, random := newDevice(40_000, 400), rand.New(rand.NewPCG(1, 0))
	f := open(t, 4<<20, d.spec()).files[0]
	// The disk is the slowest, however busy the machine: it serves only while a ticket waits to join.
	var announced atomic.Bool
	d.before = func(int64, int) error {
		for !announced.Load() {
			f.tier.mu.Lock()
			waiting, changed := !f.hasRoomFor(&ticket{list: new(rowList)}), f.tier.changed
			f.tier.mu.Unlock()
			if waiting {
				break
			}
			select {
			case <-changed:
			case <-time.After(time.Millisecond):
			}
		}
		return nil
	}
	batches, ready := make([][]uint64, 60), make(chan []uint64, 60)
	go func() {
		defer close(ready)
		defer announced.Store(true)
		for step := range batches {
			batches[step] = d.draw(random, 1500)
			for accepted := false; !accepted && t.Context().Err() == nil; {
				accepted = f.Announce(t.Context(), Turn{Step: int64(step)}, batches[step]) == nil
			}
			ready <- batches[step]
		}
	}()
	for indexes := range ready {
		if _, err := d.check(t.Context(), f, indexes); err != nil {
			t.Fatal(err)
		}
	}
	// The memory holds the rows of fewer than 5 batches.
	if each := float64(len(batches)*len(d.mapping)) / float64(d.read.Load()); each < 6 {
		t.Errorf("a turn served %.1f batches", each)
	}
}

func TestTheHottestRowsStayInMemory(t *testing.T) {
	d := newDevice(20_000, 400)
	spec := d.spec()
	spec.Heat = func(index uint64) uint64 { return 1000 >> (index % 10) }
	f := open(t, 4<<20, spec).files[0]
	var hot []uint64
	for index := uint64(0); index < 20_000; index += 10 {
		hot = append(hot, index)
	}
	for range 2 {
		if usage, err := d.check(t.Context(), f, hot); err != nil || usage.Rows != 2000 || usage.Misses+usage.Bytes != 0 {
			t.Errorf("%+v, %v", usage, err)
		}
	}
	if usage, err := d.check(t.Context(), f, []uint64{0, 9}); err != nil || usage.Misses != 1 || usage.Bytes == 0 {
		t.Errorf("%+v, %v", usage, err)
	}
}

func TestAFewRowsDoNotWaitForTheSweep(t *testing.T) {
	d, random, release := newDevice(40_000, 400), rand.New(rand.NewPCG(1, 0)), make(chan struct{})
	d.before = func(_ int64, size int) error {
		if size > 2*pageBytes {
			<-release
		}
		return nil
	}
	f := open(t, 8<<20, d.spec()).files[0]
	defer close(release)
	window := d.draw(random, 10_000)
	if err := f.Announce(t.Context(), Turn{}, window); err != nil {
		t.Fatal(err)
	}
	if _, err := d.check(t.Context(), f, []uint64{39_999, 5, 20_000, 5}); err != nil {
		t.Error(err)
	}
	ctx, stop := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer stop()
	if _, err := d.check(ctx, f, window); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a read from a stuck disk ended with %v", err)
	}
}

func TestAReadErrorNamesTheFileAndCanPass(t *testing.T) {
	d, random := newDevice(20_000, 400), rand.New(rand.NewPCG(1, 0))
	var broken atomic.Bool
	d.before = func(int64, int) error {
		if broken.Load() {
			return syscall.EIO
		}
		return nil
	}
	f := open(t, 4<<20, d.spec()).files[0]
	for _, fails := range []bool{true, false, true, false} {
		broken.Store(fails)
		for step, count := range []int{200, 5000, 5000} {
			indexes := d.draw(random, count)
			if step == 2 {
				_ = f.Announce(t.Context(), Turn{}, indexes)
			}
			_, err := d.check(t.Context(), f, indexes)
			if err != nil && !fails { // a read that was in flight may still report the old failure
				_, err = d.check(t.Context(), f, indexes)
			}
			if fails != (err != nil) || fails && (!errors.Is(err, syscall.EIO) || !strings.Contains(err.Error(), "feat.bin")) {
				t.Errorf("broken %t, %d rows: %v", fails, count, err)
			}
		}
	}
}

func TestRealFilesAlsoWhenReplacedOrCutShort(t *testing.T) {
	d, path := newDevice(10_001, 404), filepath.Join(t.TempDir(), "feat.bin")
	if err := os.WriteFile(path, d.mapping, 0o600); err != nil {
		t.Fatal(err)
	}
	was, err := os.Stat(path)
	if err != nil || !os.SameFile(was, was) {
		t.Fatal(err)
	}
	read := func(from Reader) error {
		spec := d.spec()
		spec.From = from
		tier, err := New(Memory{}, []Spec{spec})
		for _, indexes := range [][]uint64{{10_000, 0}, append(d.draw(rand.New(rand.NewPCG(1, 0)), 5000), 10_000)} {
			if err == nil {
				_, err = d.check(t.Context(), tier.files[0], indexes)
			}
		}
		return errors.Join(err, tier.Close())
	}
	if err := read(Open(path, was, nil)); err != nil {
		t.Error(err)
	}
	if err := os.Truncate(path, 2<<20); err != nil {
		t.Fatal(err)
	}
	if err := read(Open(path, was, nil)); err == nil || !strings.Contains(err.Error(), "feat.bin") {
		t.Errorf("cut short: %v", err)
	}
	if err := errors.Join(os.WriteFile(path+".new", make([]byte, len(d.mapping)), 0o600), os.Rename(path+".new", path)); err != nil {
		t.Fatal(err)
	}
	if err := read(Open(path, was, d.mapping)); err != nil {
		t.Errorf("replaced: %v", err)
	}
}

func TestMemoryIsChosenFromWhatIsSpare(t *testing.T) {
	const lists, limit = 300 << 20, 1600 << 20
	spare := int64(1500 << 20)
	budget := Budget{Lists: lists, Spare: func() (int64, int64) { return spare, limit }}
	if got := budget.Mapped(); got != 1040<<20 {
		t.Errorf("%d MiB may be mapped", got>>20)
	}
	memory := budget.Memory()
	if memory.Bytes != 800<<20 {
		t.Errorf("the tier wants %d MiB", memory.Bytes>>20)
	}
	spare = 0 // another process has taken it since
	if got := len(memory.take(make([]byte, memory.Bytes), new(atomic.Bool))); got != takenAtOnce {
		t.Errorf("the tier took %d MiB", got>>20)
	}
	if spare = 600 << 20; budget.Mapped() != limit/8 || budget.Memory().Bytes != 150<<20 {
		t.Errorf("beside lists that fill the memory: %d and %d MiB", budget.Mapped()>>20, budget.Memory().Bytes>>20)
	}
}

func TestMemoryIsGivenBackAndTakenAgain(t *testing.T) {
	d, random := newDevice(40_000, 400), rand.New(rand.NewPCG(1, 0))
	var lacking int64
	tier := open(t, 4<<20, d.spec())
	tier.lacking = func() int64 { return lacking }
	for _, lacking = range []int64{0, 1 << 30, -1 << 30} {
		tier.adjusted = time.Time{}
		batches := make([][]uint64, 12)
		for i := range batches {
			batches[i] = d.draw(random, 1500)
		}
		if err := d.train(t.Context(), tier.files[0], 1, batches); err != nil {
			t.Fatal(err)
		}
		tier.adjusted = time.Time{}
		tier.adjust()
		if given := int64(tier.discarded * tier.blockBytes); lacking > 0 != (tier.room < tier.mostRoom) || lacking > 0 && given < tier.mostRoom*3/4 {
			t.Errorf("lacking %d bytes, the tier uses %d of %d and has given back %d", lacking, tier.room, tier.mostRoom, given)
		}
	}
}
