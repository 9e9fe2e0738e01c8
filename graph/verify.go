package graph

import (
	"cmp"
	"context"

	"github.com/zeebo/xxh3"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/dataset/format"
)

// Verify reads the shared files and those of the parts at hand, and returns an error that names
// the first whose checksum is wrong. If progress is not nil, it is told of each run of bytes
// read, and of how many there are in all.
func (g *Graph) Verify(ctx context.Context, progress func(read, total int64)) error {
	const step = 8 << 20
	var files []format.File
	var total int64
	for _, file := range g.manifest.Files() {
		if part := file.Part(); part < 0 && g.files.Shared != "" || g.files.has(file) || g.files.holds(part) {
			files, total = append(files, file), total+file.Size
		}
	}
	for _, file := range files {
		data, err := g.files.load(cmp.Or(g.files.Parts[file.Part()], g.files.Shared), file)
		if err != nil {
			return err
		}
		hash := xxh3.New()
		for len(data) > 0 {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			n, _ := hash.Write(data[:min(step, len(data))])
			if data = data[n:]; progress != nil {
				progress(int64(n), total)
			}
		}
		if sum := format.Checksum(hash.Sum64()); sum != file.Checksum {
			return fault.New(fault.Corrupt, "%s has the checksum %s, but the manifest says %s: the file is damaged", file.Path, sum, file.Checksum)
		}
	}
	return nil
}

func (f *files) has(file format.File) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, loaded := f.loaded[file.Path]
	return loaded
}
