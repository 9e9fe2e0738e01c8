package build

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"example.com/hopfeed/internal/base/machine"
	"example.com/hopfeed/internal/dataset/format"
)

// The folders that a writer keeps beside its destination, after the destination's name, or within it.
const (
	stagingSuffix  = ".partial"
	replacedSuffix = ".replaced"
)

// onDisk is a destination in a file system.
type onDisk struct {
	*Folder
	dir string
	// within says that dir cannot be renamed, as when it is a mount point, so its entries are moved.
	within bool
}

func (f *Folder) toDisk(dir string) (err error) {
	if scheme, _, isURL := strings.Cut(dir, "://"); isURL {
		return fmt.Errorf("%.30s:// cannot be written; give a folder or s3://BUCKET/PATH", scheme)
	}
	d := &onDisk{Folder: f}
	if d.dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	if target, err := filepath.EvalSymlinks(d.dir); err == nil {
		d.dir = target
	}
	if info, err := os.Stat(d.dir); err == nil && info.IsDir() {
		// Linux says that a rename would leave its mount before it looks for the file.
		const absent = ".hopfeed-absent"
		crossing := os.Rename(filepath.Join(d.dir, absent), filepath.Join(filepath.Dir(d.dir), absent))
		_, begun := os.Stat(filepath.Join(d.dir, stagingSuffix))
		d.within = errors.Is(crossing, syscall.EXDEV) || begun == nil || d.dir == filepath.Dir(d.dir) ||
			os.MkdirAll(d.aside(stagingSuffix), 0o777) != nil
	}
	f.name, f.destination, f.staging = d.dir, d, d.aside(stagingSuffix)
	return nil
}

func (d *onDisk) aside(suffix string) string {
	if d.within {
		return filepath.Join(d.dir, suffix)
	}
	return filepath.Join(filepath.Dir(d.dir), "."+filepath.Base(d.dir)+suffix)
}

// entries lists a folder without what writers and file systems keep there. Its manifest comes first.
func entries(dir string) ([]fs.DirEntry, error) {
	all, err := os.ReadDir(dir)
	if at := slices.IndexFunc(all, func(e fs.DirEntry) bool { return e.Name() == format.ManifestName }); at > 0 {
		all[0], all[at] = all[at], all[0]
	}
	return slices.DeleteFunc(all, func(e fs.DirEntry) bool {
		return slices.Contains([]string{stagingSuffix, replacedSuffix, "lost+found"}, e.Name())
	}), err
}

func (d *onDisk) check() error {
	found, err := entries(d.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var names []string
	for _, entry := range found {
		if names = append(names, entry.Name()); entry.IsDir() {
			names[len(names)-1] += "/"
		}
	}
	return d.mayReplace(names)
}

func (d *onDisk) publish(string) error {
	if err := d.check(); err != nil {
		return fmt.Errorf("%s: %w", d.dir, err)
	}
	_ = filepath.WalkDir(d.staged("new"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			syncDir(path)
		}
		return nil
	})
	if d.Dir = d.dir; d.within {
		if err := os.Rename(d.staged("new"), d.staged("ready")); err != nil {
			return err
		}
		return d.swapEntries()
	}
	if err := os.Rename(d.dir, d.staged("old")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.Rename(d.staged("new"), d.dir); err != nil {
		return err
	}
	syncDir(filepath.Dir(d.dir))
	return nil
}

// swapEntries moves the old entries out, the manifest first, and then the new ones in, the manifest
// last. If it is cut short, another call finishes the work.
func (d *onDisk) swapEntries() error {
	move := func(from, to string, order func([]fs.DirEntry)) error {
		found, err := entries(from)
		order(found)
		for i := 0; i < len(found) && err == nil; i++ {
			err = os.Rename(filepath.Join(from, found[i].Name()), filepath.Join(to, found[i].Name()))
		}
		syncDir(to)
		return err
	}
	if !exists(d.staged("old")) {
		if err := errors.Join(os.MkdirAll(d.staged("leaving"), 0o777), move(d.dir, d.staged("leaving"), func([]fs.DirEntry) {})); err != nil {
			return err
		}
		if err := os.Rename(d.staged("leaving"), d.staged("old")); err != nil {
			return err
		}
	}
	if err := move(d.staged("ready"), d.dir, slices.Reverse); err != nil {
		return err
	}
	return os.RemoveAll(d.staged("ready"))
}

// settle finishes or undoes a replacement that was cut short, and disposes of the old data set.
func (d *onDisk) settle() error {
	switch {
	case exists(d.staged("ready")):
		if err := d.swapEntries(); err != nil {
			return err
		}
	case !exists(d.dir) && exists(d.staged("old")):
		return os.Rename(d.staged("old"), d.dir)
	}
	if machine.OnNetwork(d.dir) && exists(d.staged("old", format.ManifestName)) {
		return d.retire()
	}
	_ = os.RemoveAll(d.staged("old"))
	return nil
}

// retire keeps the old data set for its readers on other hosts, whose mappings would go stale if it
// were deleted. It deletes the earlier ones that nobody holds.
func (d *onDisk) retire() error {
	replaced := d.aside(replacedSuffix)
	earlier, _ := os.ReadDir(replaced)
	for _, entry := range earlier {
		if dir := filepath.Join(replaced, entry.Name()); !format.Held(dir) {
			_ = os.RemoveAll(dir)
		}
	}
	kept := filepath.Join(replaced, time.Now().UTC().Format("20060102T150405.000000"))
	if err := errors.Join(os.MkdirAll(replaced, 0o777), os.Rename(d.staged("old"), kept)); err != nil {
		return err
	}
	d.Progress.Note("other hosts may be reading the old data set, so it stays in " + kept + " until a later replacement finds it unused")
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// syncDir makes a folder's entries durable, on the systems that can.
func syncDir(path string) {
	if dir, err := os.Open(path); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
}
