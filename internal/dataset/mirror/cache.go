package mirror

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/zeebo/xxh3"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/progress"
	"example.com/hopfeed/internal/base/s3"
	"example.com/hopfeed/internal/dataset/format"
)

// lockPatience bounds the wait for another process that is copying the same data set.
const lockPatience = 6 * time.Hour

// Options says what to copy, and where.
type Options struct {
	Cache string // see Folder
	Parts []int  // all, if there is none
	// Trust takes a file that is in the cache without reading it. What is fetched is always checked.
	Trust    bool
	Progress *progress.Reporter
}

// Folder returns the name of an address's own folder in a cache, which it makes. With no cache
// given, that is HOPFEED_CACHE_DIR, or else hopfeed in the user's cache folder.
func Folder(cache, address string) (_ string, err error) {
	if cache == "" {
		if cache = os.Getenv("HOPFEED_CACHE_DIR"); cache == "" {
			cache, err = os.UserCacheDir()
			cache = filepath.Join(cache, "hopfeed")
		}
	}
	if err == nil {
		err = os.MkdirAll(cache, 0o700)
	}
	if err != nil {
		return "", fmt.Errorf("%s needs a folder on this machine; name one in HOPFEED_CACHE_DIR: %w", address, err)
	}
	return filepath.Abs(filepath.Join(cache, format.Checksum(xxh3.HashString(s3.Join(address)))))
}

// Open calls open with a folder on this machine that has the data set: target itself, unless that is
// in a bucket. A copy stays as it is until open returns, and a file that is mapped by then never changes.
func Open(ctx context.Context, target string, o Options, open func(dir string) error) error {
	if !s3.IsAddress(target) {
		return open(target)
	}
	dir, err := Folder(o.Cache, target)
	if err != nil {
		return err
	}
	lock := flock.New(dir + ".lock")
	defer lock.Close()
	waiting, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	if _, err := lock.TryLockContext(waiting, 50*time.Millisecond); err != nil {
		return fmt.Errorf("waiting for the copy of %s at %s: %w", target, dir, err)
	}
	err = Use(ctx, target, func(im *Import) error { return im.copyTo(ctx, dir, o) })
	if fault.CodeOf(err) == fault.DiskFull {
		return fmt.Errorf("%s does not fit into the cache; name a larger disk in HOPFEED_CACHE_DIR: %w", target, err)
	} else if err != nil {
		return err
	}
	debug.FreeOSMemory() // the transfers' buffers, which the mapped files can use
	return open(dir)
}

func (im *Import) copyTo(ctx context.Context, dir string, o Options) error {
	files, err := im.files(o.Parts)
	if err != nil {
		return err
	}
	if err := im.claim(dir); err != nil {
		return err
	}
	_, err = each(ctx, files, o.Progress, "fetching", func(ctx context.Context, file format.File, done *progress.Task) error {
		path := filepath.Join(dir, filepath.FromSlash(file.Path))
		if holds(path, file, o.Trust) {
			done.Add(file.Size)
			return context.Cause(ctx)
		}
		err := im.fetch(ctx, file, path, done)
		if fault.CodeOf(err) == fault.Corrupt || errors.Is(err, s3.ErrChanged) { // maybe only this transfer, or what an earlier one left
			err = im.fetch(ctx, file, path, done)
		}
		return err
	})
	return err
}

// claim makes dir this import's: it deletes every file but those that the last import had in common
// with it. So whatever lies beside a manifest belongs to it, wherever a process was killed.
func (im *Import) claim(dir string) error {
	manifest := filepath.Join(dir, format.ManifestName)
	text, _ := os.ReadFile(manifest)
	if bytes.Equal(text, im.text) {
		return nil
	}
	common := map[string]bool{}
	if last, err := format.Parse(text); err == nil {
		files := im.Files()
		for _, file := range last.Files() {
			common[filepath.Join(dir, filepath.FromSlash(file.Path))] = slices.Contains(files, file)
		}
	}
	if err := errors.Join(os.MkdirAll(dir, 0o777), os.RemoveAll(manifest)); err != nil {
		return err
	}
	if err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !common[path] {
			err = os.Remove(path)
		}
		return err
	}); err != nil {
		return err
	}
	return os.WriteFile(manifest, im.text, 0o666)
}

// holds reports whether path has the file.
func holds(path string, file format.File, trust bool) bool {
	opened, err := os.Open(path)
	if err != nil {
		return false
	}
	defer opened.Close()
	if info, err := opened.Stat(); err != nil || info.Size() != file.Size || trust {
		return err == nil && info.Size() == file.Size
	}
	hash := xxh3.New()
	_, err = io.Copy(hash, opened)
	return err == nil && format.Checksum(hash.Sum64()) == file.Checksum
}

// fetch goes on from what an earlier try has left. The file gets its name once it has been checked.
func (im *Import) fetch(ctx context.Context, file format.File, path string, done *progress.Task) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	partial, err := os.OpenFile(path+".partial", os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	units := bufio.NewWriterSize(partial, int(min(file.Size, format.WriteUnit)))
	if err = im.read(ctx, file, partial, io.MultiWriter(units, done)); err == nil {
		err = errors.Join(units.Flush(), partial.Sync())
	}
	if err = errors.Join(err, partial.Close()); fault.CodeOf(err) == fault.Corrupt || errors.Is(err, s3.ErrChanged) {
		_ = os.Remove(partial.Name())
	}
	if err != nil {
		return err
	}
	return os.Rename(partial.Name(), path)
}
