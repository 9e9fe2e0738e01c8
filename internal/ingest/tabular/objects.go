package tabular

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"example.com/hopfeed/internal/base/s3"
)

// inBucket is the place of s3:// addresses. It keeps to the version of each object that it saw first,
// so one that changes during an import is an error.
type inBucket struct {
	reader   *Reader
	objects  map[string]s3.Object
	listings map[string][]s3.Object // by prefix
}

func (b *inBucket) file(o s3.Object, member string) file {
	return file{name: o.Address, member: member, size: o.Size, open: func() (io.ReadCloser, error) { return o.Open(b.reader.Context, 0), nil }}
}

func (b *inBucket) list(prefix string) (objects []s3.Object, err error) {
	for listed, all := range b.listings {
		if strings.HasPrefix(prefix, listed) {
			first, _ := slices.BinarySearchFunc(all, prefix, func(o s3.Object, prefix string) int { return strings.Compare(o.Address, prefix) })
			end := first
			for end < len(all) && strings.HasPrefix(all[end].Address, prefix) {
				end++
			}
			return all[first:end], nil
		}
	}
	if objects, err = s3.List(b.reader.Context, prefix); err != nil {
		return nil, err
	}
	for i, o := range objects {
		if seen, ok := b.objects[o.Address]; ok {
			objects[i] = seen
		}
		b.objects[o.Address] = objects[i]
	}
	slices.SortFunc(objects, func(a, b s3.Object) int { return strings.Compare(a.Address, b.Address) })
	b.listings[prefix] = objects
	return objects, nil
}

func (b *inBucket) stat(address string) (f file, isFolder bool, err error) {
	clean := s3.Join(address)
	o, known := b.objects[clean]
	if !known {
		o, err = s3.Stat(b.reader.Context, clean)
	}
	if err == nil {
		b.objects[clean] = o
	}
	// Some writers leave an empty object under a folder's own name.
	if errors.Is(err, fs.ErrNotExist) || err == nil && o.Size == 0 {
		if isFolder, err := s3.IsFolder(b.reader.Context, clean); err != nil || isFolder {
			return f, true, err
		}
	}
	f = b.file(o, "")
	f.name = address
	return f, false, err
}

func (b *inBucket) walk(address string) (files []file, err error) {
	prefix := s3.Join(address) + "/"
	objects, err := b.list(prefix)
	for i, o := range objects {
		member := strings.TrimPrefix(o.Address, prefix)
		marksFolder := o.Size == 0 && slices.ContainsFunc(objects[i+1:], func(in s3.Object) bool { return strings.HasPrefix(in.Address, o.Address+"/") })
		if !marksFolder && !slices.ContainsFunc(strings.Split(member, "/"), isClutter) {
			files = append(files, b.file(o, member))
		}
	}
	return files, err
}

func (b *inBucket) glob(pattern string) (matches []string, err error) {
	pattern = s3.Join(pattern)
	wild := strings.IndexAny(pattern, "*?[")
	if wild < 0 || strings.Count(pattern[:wild], "/") < len("///") { // a bucket's name is no pattern
		return nil, nil
	}
	objects, err := b.list(pattern[:wild])
	depth := strings.Count(pattern, "/") + 1
	for _, o := range objects {
		names := strings.Split(o.Address, "/")
		start := strings.Join(names[:min(depth, len(names))], "/")
		if matched, _ := path.Match(pattern, start); matched {
			matches = append(matches, start)
		}
	}
	slices.Sort(matches)
	return slices.Compact(matches), err
}
