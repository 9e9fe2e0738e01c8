package live

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"example.com/hopfeed/graph"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
	"example.com/hopfeed/internal/dataset/format"
)

// A generation's folder is a data set, which keeps the import's fingerprint and assignment so that all
// servers of a cluster agree on them. Its manifest names one more file, with a saved as JSON.
const generationPrefix = "generation-"

// saved is what a generation has beyond its data set.
type saved struct {
	Origin   int64   `json:"origin"` // the version of the import
	Oldest   int64   `json:"oldest"`
	Position int64   `json:"position"`
	Senders  senders `json:"senders,omitempty"`
	// History is int64, as type history describes. Removals has, for each table, those that have not
	// expired: int64 version, int64 row or id, uint32 source, uint32 destination.
	History  format.File   `json:"history"`
	Removals []format.File `json:"removals"`
}

func generationNumber(name string) int {
	digits, found := strings.CutPrefix(name, generationPrefix)
	if number, err := strconv.Atoi(digits); found && err == nil {
		return number
	}
	return 0
}

// openLast opens the newest generation, and deletes what an interrupted compaction has left.
func (s *Store) openLast(importDir string) (*generation, error) {
	entries, err := os.ReadDir(s.options.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	last := ""
	for _, entry := range entries {
		if generationNumber(entry.Name()) > generationNumber(last) {
			last = entry.Name()
		}
	}
	dir := importDir
	if last != "" {
		dir = filepath.Join(s.options.Dir, last)
		if err := checkDescent(dir, importDir); err != nil {
			return nil, err
		}
	}
	gen, err := s.openGeneration(dir, last != "")
	for _, entry := range entries {
		if err == nil && entry.Name() != last && strings.Contains(entry.Name(), generationPrefix) {
			_ = os.RemoveAll(filepath.Join(s.options.Dir, entry.Name())) // the next start tries again
		}
	}
	return gen, err
}

func readManifest(dir string) (*format.Manifest, []byte, error) {
	path := filepath.Join(dir, format.ManifestName)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	m, err := format.Parse(text)
	if err != nil {
		return nil, nil, fault.New(fault.Corrupt, "%s: %w", path, err)
	}
	return m, text, nil
}

// checkDescent accepts the import that a generation began with, and a snapshot that has replaced it.
func checkDescent(dir, importDir string) error {
	kept, _, keptErr := readManifest(dir)
	given, _, err := readManifest(importDir)
	if err = cmp.Or(keptErr, err); err != nil {
		return err
	}
	isSnapshot := given.Updates > 0 && given.Updates <= kept.Updates && given.Lineage == cmp.Or(kept.Lineage, kept.Fingerprint) && given.Parts == kept.Parts
	if !isSnapshot && (given.Fingerprint != kept.Fingerprint || given.Assignment != kept.Assignment) {
		return fault.New(fault.Mismatch, "%s holds the updates of another import or cut than %s; serve that one, or choose a new state folder", dir, importDir)
	}
	return nil
}

func (s *Store) openBase(dir string) (*graph.Graph, *format.Manifest, error) {
	m, text, err := readManifest(dir)
	if err != nil {
		return nil, nil, err
	}
	at := format.Location{Manifest: text, Shared: dir, Parts: map[int]string{}, AllLists: true}
	for _, part := range s.parts {
		at.Parts[part] = dir
	}
	for part := 0; len(s.parts) == 0 && part < m.Parts; part++ {
		at.Parts[part] = dir
	}
	base, err := graph.OpenAt(at)
	if errors.Is(err, fs.ErrNotExist) && len(at.Parts) < m.Parts {
		err = fmt.Errorf("%w; a live server needs the neighbour lists of all parts, which partition --replicate-topology puts among the shared files, "+
			"and keeps the parts that it began with", err)
	}
	return base, m, err
}

func (s *Store) openGeneration(dir string, compacted bool) (*generation, error) {
	base, m, err := s.openBase(dir)
	if err != nil {
		return nil, err
	}
	g := grow(base, s.options.Memory)
	if g.saved = (saved{Origin: g.version, Oldest: g.version}); compacted && g.err == nil {
		if g.dir = dir; m.Live.Path == "" {
			g.err = fault.New(fault.Corrupt, "%s is a data set, but no compaction", dir)
		} else if text := g.readChecked(m.Live); g.err == nil {
			g.err = json.Unmarshal(text, &g.saved)
		}
	}
	if g.err == nil {
		g.restore(m, s.options.Memory)
	}
	if g.err != nil {
		g.free()
		return nil, g.err
	}
	g.closing = &s.closing
	s.closing.Add(1)
	return g, nil
}

func (g *generation) readChecked(file format.File) []byte {
	if file.Path == "" || g.err != nil {
		return nil
	}
	path := filepath.Join(g.dir, filepath.FromSlash(file.Path))
	data, err := os.ReadFile(path)
	if g.err = err; err == nil && format.Checksum(xxh3.Hash(data)) != file.Checksum {
		g.err = fault.New(fault.Corrupt, "%s does not match its checksum: the file is damaged", path)
	}
	return data
}

// restore gives a generation the versions before its data set's.
func (g *generation) restore(m *format.Manifest, memory int64) {
	g.oldest = g.saved.Oldest
	for i, t := range g.tables {
		var expired format.Removed
		if t.nodes != nil {
			expired = m.NodeTypes[t.nodes.Index].Removed
		} else {
			expired = m.EdgeTypes[t.edges.Index].Removed
		}
		// A copy, as bits are set all over it.
		t.bits, t.removed = rawslice.Cast[uint64](g.reserveFrom(g.file(expired.Bits), format.MappedFile{}, (t.count+t.room)/8+8)), expired.Count
		for _, lists := range t.lists {
			for part := range lists {
				lists[part].Oldest = g.oldest
			}
		}
		if i < len(g.saved.Removals) {
			t.removals.Store(new(rawslice.Records[removal](bytes.Clone(g.readChecked(g.saved.Removals[i])))))
		}
		for _, r := range *t.removals.Load() {
			if g.err == nil {
				g.mark(t, r)
			}
		}
	}
	first := g.appendCounts([]int64{timeField: 0, digestField: int64(xxh3.HashString(m.Fingerprint)), splitsField: 0})
	g.history.width = int64(len(first))
	rows := rawslice.Bytes(first)
	if g.dir != "" {
		rows = g.readChecked(g.saved.History)
	}
	if g.err == nil && int64(len(rows)) != 8*g.history.width*(g.version-g.oldest+1) {
		g.err = fault.New(fault.Corrupt, "%s does not list the versions from %d to %d", g.dir, g.oldest, g.version)
	}
	var from format.MappedFile
	if path := filepath.Join(g.dir, g.saved.History.Path); g.dir != "" {
		from.Info, _ = os.Stat(path) // without it, the rows are copied
		from.Path = path
	}
	g.history.numbers = rawslice.Cast[int64](g.reserveFrom(rows, from, memory+16*g.history.width))
}
