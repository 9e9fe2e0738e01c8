package store

import (
	"sync"

	"example.com/hopfeed/internal/tables/journal"
	"example.com/hopfeed/table"
)

// state is all of a shard that a snapshot holds, except rows.
type state struct {
	Name    string     `json:"name"`
	Kind    table.Kind `json:"kind"`
	Spec    table.Spec `json:"spec"` // as created
	LR      float64    `json:"lr"`   // as it is now
	Life    uint64     `json:"life"`
	Step    int64      `json:"step"`
	Version int64      `json:"version"` // counts the calls that changed anything
	Changes int64      `json:"changes"` // the feed's end
	Clients clients    `json:"clients"`
	Gate    *gate      `json:"gate,omitempty"`
	Origin  Origin     `json:"origin,omitzero"`
}

// shard holds the rows of one table that one part owns.
type shard struct {
	store *Store
	tag   uint64
	base  func(id int64, row []byte) // a column's imported rows
	// identify returns what the initial value of a key depends on; nil if that is the key itself.
	identify func(key int64) uint64

	// writing puts writers in the order of the log. Readers do not wait for the disk: they take
	// only mu, which a writer holds just to apply. Holding either is enough to read the fields.
	writing sync.Mutex
	mu      sync.RWMutex
	state
	rows    rowSet
	log     *journal.Journal // nil in memory
	ended   error            // set once the table is dropped or its store closed
	changed chan struct{}    // closed and replaced at each change
	feed    feed             // needs mu, since subscribers change it too

	restored  uint64 // the last restore whose rows it took; needs the store's managing
	compactAt int64  // the size of the log's tail that calls for a snapshot; needs writing
	deleted   bool   // the file holds rows that have since gone; needs writing
	slots     []int  // scratch; needs writing
}

func newShard(store *Store, s state) *shard {
	if s.Spec.Sync != nil && s.Gate == nil {
		s.Gate = &gate{Workers: make([]worker, s.Spec.Sync.Workers)}
	}
	t := &shard{
		store: store, tag: tagOf(s.Spec), state: s, rows: newRowSet(StateBytes(&s.Spec)),
		changed: make(chan struct{}), feed: feed{first: s.Changes}, restored: s.Origin.Restore,
	}
	if s.Kind == table.Column {
		t.base = store.part.Columns[s.Name].Row
	} else if s.Origin.InitByID && store.part.Identify != nil {
		t.identify = store.part.Identify(&s.Spec)
	}
	return t
}

func (s *shard) info() table.Info {
	s.mu.RLock()
	defer s.mu.RUnlock()
	info := table.Info{
		Name: s.Name, Kind: s.Kind, Spec: CloneSpec(s.Spec), Step: s.Step,
		Stored: int64(s.rows.count()), Bytes: s.rows.bytes(), Durable: s.log != nil,
	}
	if info.Optimizer != nil {
		info.InitialLR, info.Optimizer.LR = info.Optimizer.LR, s.LR
	}
	if s.Gate != nil {
		for i := range s.Gate.Workers {
			info.Workers = append(info.Workers, s.Gate.Workers[i].WorkerReport)
		}
	}
	return info
}

// initial returns a function that writes the row which a key has before any push.
func (s *shard) initial(grown *Growth) func(id int64, row []byte) {
	switch {
	case s.base != nil && grown != nil:
		return grown.Columns[s.Name].Row
	case s.base != nil:
		return s.base
	case s.identify != nil && grown != nil:
		return Filler(s.Spec.Init, s.Spec.DType, grown.Identify(&s.Spec))
	default:
		return Filler(s.Spec.Init, s.Spec.DType, s.identify)
	}
}

// end makes every later call, and every waiting one, fail with reason.
func (s *shard) end(reason error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store.bytes.Add(-s.rows.bytes())
	s.ended = reason
	s.rows.clear()
	close(s.changed)
	if s.log == nil {
		return nil
	}
	return s.log.Close()
}
