package format

import (
	"context"
	"io/fs"
)

// Location says where the pieces of a data set are, when they are not all in one folder.
type Location struct {
	// Manifest is the manifest's text. If it is nil, it is read from Shared.
	Manifest []byte
	// Shared is a folder of the data set that has the files which every part needs.
	Shared string
	// Parts names, for each part to open, a folder of the data set that has it.
	Parts map[int]string
	// AllLists opens the neighbour lists of the other parts too, from Shared.
	AllLists bool
	// Fetch supplies the contents of any file whose folder above is "". The graph keeps them.
	Fetch func(path string, size int64, checksum string) ([]byte, error)

	// Outline, if set, is Manifest already read. It describes a version of a live graph, and leaves
	// the sizes of its files open. At then locates another version, or with nil the latest.
	Outline *Manifest
	At      func(ctx context.Context, version *int64) (Location, error)
}

// MappedFile is the file behind an array. It is zero for an array in memory.
type MappedFile struct {
	Path string
	Info fs.FileInfo // when it was mapped; the path may lead elsewhere by now
}
