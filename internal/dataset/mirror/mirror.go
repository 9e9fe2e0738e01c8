// Package mirror reads a data set that lies in a bucket. Every file is checked against one
// manifest, so a reader gets one import whole, or an error that names an object.
package mirror

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/progress"
	"example.com/hopfeed/internal/base/s3"
	"example.com/hopfeed/internal/dataset/format"
)

// filesAtOnce is how many objects are read together, each in several pieces.
const filesAtOnce = 4

// Import is the import that an address held when its manifest was read.
type Import struct {
	*format.Manifest
	address string
	text    []byte
}

// Use calls use with the import at an address. If use fails and another import has taken the
// place of that one, it starts over.
func Use(ctx context.Context, address string, use func(*Import) error) (failure error) {
	const mostImports = 5
	im := &Import{address: s3.Join(address)}
	for range mostImports {
		text, object, err := s3.ReadSmall(ctx, s3.Join(address, format.ManifestName))
		switch {
		case errors.Is(err, s3.ErrChanged):
			failure = err
			continue
		case failure != nil && (err != nil || bytes.Equal(text, im.text)):
			return failure
		case errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("%s is not a hopfeed data set (hopfeed import makes one): %w", address, err)
		case err != nil:
			return err
		}
		if im.Manifest, err = format.Parse(text); err != nil {
			return fault.New(fault.Corrupt, "%s: %w", object.Address, err)
		}
		im.text = text
		if failure = use(im); failure == nil {
			break
		}
	}
	return failure
}

// files lists the shared files and those of the parts, or of all parts if none is given.
func (im *Import) files(parts []int) ([]format.File, error) {
	for _, part := range parts {
		if err := im.CheckPart(part); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(im.Files(), func(f format.File) bool {
		return len(parts) > 0 && f.Part() >= 0 && !slices.Contains(parts, f.Part())
	}), nil
}

// read sends the rest of a file to a writer, and checks it together with the start, which is at hand.
func (im *Import) read(ctx context.Context, file format.File, start io.Reader, to io.Writer) error {
	object, err := s3.Stat(ctx, s3.Join(im.address, file.Path))
	if errors.Is(err, fs.ErrNotExist) {
		return fault.New(fault.Corrupt, "the data set is incomplete: %w", err)
	} else if err != nil {
		return err
	} else if object.Size != file.Size {
		return fault.New(fault.Corrupt, "%s has %d bytes, but the manifest says %d: the object is damaged", object.Address, object.Size, file.Size)
	}
	hash := xxh3.New()
	have, err := io.Copy(hash, start)
	if err != nil {
		return err
	}
	rest := object.Open(ctx, have)
	defer rest.Close()
	if _, err := io.Copy(io.MultiWriter(hash, to), rest); err != nil {
		return err
	}
	if sum := format.Checksum(hash.Sum64()); sum != file.Checksum {
		return fault.New(fault.Corrupt, "%s has the checksum %s, but the manifest says %s: the object is damaged", object.Address, sum, file.Checksum)
	}
	return nil
}

// each does the work on some files at once. It returns their size.
func each(ctx context.Context, files []format.File, reporter *progress.Reporter, name string,
	work func(ctx context.Context, file format.File, done *progress.Task) error,
) (size int64, err error) {
	for _, file := range files {
		size += file.Size
	}
	task := reporter.Start(name, size)
	defer task.End()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(filesAtOnce)
	for _, file := range files {
		group.Go(func() error { return work(ctx, file, task) })
	}
	return size, group.Wait()
}

// Verify checks the objects of some parts, or of all, and keeps nothing. It returns their size.
func (im *Import) Verify(ctx context.Context, parts []int, reporter *progress.Reporter) (int64, error) {
	files, err := im.files(parts)
	if err != nil {
		return 0, err
	}
	return each(ctx, files, reporter, "verifying", func(ctx context.Context, file format.File, done *progress.Task) error {
		return im.read(ctx, file, new(bytes.Buffer), done)
	})
}

// Read returns the contents of a file.
func (im *Import) Read(ctx context.Context, file format.File) ([]byte, error) {
	var data bytes.Buffer
	err := im.read(ctx, file, new(bytes.Buffer), &data)
	return data.Bytes(), err
}

// Location lets a graph open with no part, and read into memory only the files that it needs.
func (im *Import) Location(ctx context.Context) format.Location {
	return format.Location{Manifest: im.text, Fetch: func(path string, size int64, checksum string) ([]byte, error) {
		return im.Read(ctx, format.File{Path: path, Size: size, Checksum: checksum})
	}}
}
