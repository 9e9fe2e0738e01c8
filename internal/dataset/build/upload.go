package build

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/hopfeed/internal/base/s3"
	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/dataset/mirror"
)

// inBucket is a destination in a bucket, where nothing can be renamed. So each file has its checksum
// in its name, which keeps two imports from writing over each other, and the manifest alone is swapped.
type inBucket struct {
	*Folder
	ctx   context.Context
	found map[string]s3.Object // by path, before anything was written
}

func (f *Folder) toBucket(ctx context.Context, address string) error {
	dir, err := mirror.Folder("", address)
	f.name, f.destination, f.staging = s3.Join(address), &inBucket{Folder: f, ctx: ctx}, dir+stagingSuffix
	return err
}

// namedByChecksum matches the path of an uploaded file, up to its own name.
var namedByChecksum = regexp.MustCompile(`^(shared|part-\d+)/[0-9a-f]{16}-`)

// nameByChecksums renames the staged files, and returns the manifest's text with their new names.
func (b *inBucket) nameByChecksums(files []format.File, text []byte) ([]byte, error) {
	var changes []string
	for _, file := range files {
		dir, name := path.Split(namedByChecksum.ReplaceAllString(file.Path, "$1/"))
		renamed := dir + file.Checksum + "-" + name
		if err := os.Rename(b.staged("new", file.Path), b.staged("new", renamed)); err != nil {
			return nil, err
		}
		changes = append(changes, fmt.Sprintf(`"path": %q`, file.Path), fmt.Sprintf(`"path": %q`, renamed))
	}
	return []byte(strings.NewReplacer(changes...).Replace(string(text))), nil
}

func (b *inBucket) check() error {
	objects, err := s3.List(b.ctx, b.name+"/")
	if err != nil {
		return err
	}
	b.found = map[string]s3.Object{}
	var names []string
	for _, object := range objects {
		path := strings.TrimPrefix(object.Address, b.name+"/")
		if b.found[path] = object; !namedByChecksum.MatchString(path) { // alone, those are what a killed writer left
			names = append(names, strings.SplitAfter(path, "/")[0])
		}
	}
	return b.mayReplace(names)
}

func (b *inBucket) publish(last string) error {
	b.Dir = b.staged("new")
	text, err := os.ReadFile(b.staged("new", last))
	if err != nil {
		return err
	}
	var paths []string
	var size int64
	if err := fs.WalkDir(os.DirFS(b.Dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || path == last {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			paths, size = append(paths, path), size+info.Size()
		}
		return err
	}); err != nil {
		return err
	}
	task := b.Progress.Start("uploading", size)
	defer task.End()
	err = inParallel(b.ctx, 4, paths, func(ctx context.Context, path string) error {
		return s3.Upload(ctx, filepath.Join(b.Dir, path), b.name+"/"+path, task.Add)
	})
	if err != nil {
		// Files that are named by checksum stay, since another writer may have sent them too.
		_ = b.remove(slices.DeleteFunc(paths, namedByChecksum.MatchString))
		return err
	}
	if err = b.stillHas(paths); err == nil {
		err = s3.Swap(b.ctx, s3.Object{Address: b.name + "/" + last, ETag: b.found[last].ETag}, text)
	}
	if errors.Is(err, s3.ErrChanged) {
		return fmt.Errorf("another process has written %s meanwhile, and its data set stands", b.name)
	} else if err != nil {
		return err
	}
	for _, path := range append(paths, last) {
		delete(b.found, path)
	}
	if err := b.remove(slices.Collect(maps.Keys(b.found))); err != nil {
		b.Progress.Note("the new data set is in place, but files of the old one remain: " + err.Error())
	}
	return nil
}

// stillHas notices a writer that has taken the uploads for leftovers. Swap would not, if that one has
// written the old manifest again.
func (b *inBucket) stillHas(paths []string) error {
	objects, err := s3.List(b.ctx, b.name+"/")
	there := map[string]bool{}
	for _, object := range objects {
		there[object.Address] = true
	}
	if err == nil && slices.ContainsFunc(paths, func(path string) bool { return !there[b.name+"/"+path] }) {
		return s3.ErrChanged
	}
	return err
}

// remove deletes objects, even after an interrupt.
func (b *inBucket) remove(paths []string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(b.ctx), 10*time.Second+time.Duration(len(paths))*100*time.Millisecond)
	defer cancel()
	return inParallel(ctx, 16, paths, func(ctx context.Context, path string) error { return s3.Remove(ctx, b.name+"/"+path) })
}

func (b *inBucket) settle() error { return nil }

func inParallel(ctx context.Context, limit int, paths []string, work func(context.Context, string) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for _, path := range paths {
		group.Go(func() error { return work(ctx, path) })
	}
	return group.Wait()
}
