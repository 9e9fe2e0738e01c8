package tabular

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/klauspost/compress/zip"
	"github.com/klauspost/compress/zstd"

	"example.com/hopfeed/internal/base/s3"
)

// file is a file on disk, in a bucket or in an archive, or standard input.
type file struct {
	name   string // as messages show it
	member string // its path within the folder or archive that was listed
	size   int64  // -1 if it is not known
	open   func() (io.ReadCloser, error)
}

// place is where paths lead: to this machine's files, or to a bucket's objects.
type place interface {
	stat(path string) (f file, isFolder bool, err error)
	// walk returns the files under a folder, in any order and without clutter.
	walk(folder string) ([]file, error)
	glob(pattern string) ([]string, error)
}

func (r *Reader) placeOf(path string) place {
	if !s3.IsAddress(path) {
		return onDisk{}
	}
	if r.bucket == nil {
		r.bucket = &inBucket{reader: r, objects: map[string]s3.Object{}, listings: map[string][]s3.Object{}}
	}
	return r.bucket
}

// find returns the files that a path stands for: itself, the shards in a folder or under a
// glob, standard input for "-", or members of an archive as in "all.zip/edges.csv" or "g.npz:x".
func (r *Reader) find(path string) ([]file, error) {
	if path == "-" {
		if r.Stdin == nil {
			return nil, errors.New("standard input can be read only once")
		}
		stdin := io.NopCloser(r.Stdin)
		r.Stdin = nil
		return []file{{name: "standard input", size: -1, open: func() (io.ReadCloser, error) { return stdin, nil }}}, nil
	}
	at := r.placeOf(path)
	whole, isFolder, missing := at.stat(path)
	if missing == nil && isFolder {
		return walk(at, path)
	} else if missing == nil {
		return []file{whole}, nil
	} else if s3.IsAddress(path) && !errors.Is(missing, fs.ErrNotExist) {
		return nil, missing
	}
	var found []file
	matches, err := at.glob(path)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(matches, compareNaturally)
	for _, match := range matches {
		if match != path && !isClutter(filepath.Base(match)) {
			files, err := r.find(match)
			if err != nil {
				return nil, err
			}
			found = append(found, files...)
		}
	}
	if len(found) > 0 {
		return found, nil
	}
	for cut, c := range path {
		if !strings.ContainsRune(`/\:`, c) || s3.IsAddress(path) && strings.Count(path[:cut], "/") < len("///") {
			continue
		}
		if archive, isFolder, err := at.stat(path[:cut]); err == nil && !isFolder && archive.size >= 0 {
			return r.findInside(archive, filepath.ToSlash(path[cut+1:]))
		}
	}
	return nil, fmt.Errorf("%s: %w", path, errors.Unwrap(missing))
}

func (r *Reader) findInside(archive file, path string) ([]file, error) {
	members, err := r.members(archive)
	if err != nil {
		return nil, err
	}
	var found []file
	for _, m := range members {
		matched, _ := filepath.Match(path, m.member)
		if matched || m.member == path || m.member == path+".npy" || strings.HasPrefix(m.member, strings.TrimSuffix(path, "/")+"/") {
			found = append(found, m)
		} else if rest, ok := strings.CutPrefix(path, m.member); ok && (rest[0] == '/' || rest[0] == ':') {
			return r.findInside(m, rest[1:])
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%s holds no %q, only %s", archive.name, path, listMembers(members))
	}
	return found, nil
}

func listMembers(members []file) string {
	var names []string
	for _, m := range members {
		names = append(names, strings.TrimSuffix(m.member, ".npy"))
	}
	return listNames(names)
}

func listNames(names []string) string {
	const most = 12
	text := fmt.Sprintf("%.40q", names[:min(most, len(names))])
	if text = text[1 : len(text)-1]; len(names) > most {
		text += " and more"
	}
	return cmp.Or(text, "nothing")
}

// List returns the files in a folder or archive, by their slashed paths within it. Joined to
// path with a slash, each can be given to Open.
func (r *Reader) List(path string) ([]string, error) {
	files, err := r.find(path)
	if err == nil && len(files) == 1 && filepath.ToSlash(files[0].name) == filepath.ToSlash(path) {
		files, err = r.members(files[0])
	}
	var names []string
	for _, f := range files {
		names = append(names, f.member)
	}
	return names, err
}

// ReadSmall returns the contents of a file of settings.
func (r *Reader) ReadSmall(path string) ([]byte, error) {
	const most = 256 << 20
	files, err := r.find(path)
	if err != nil {
		return nil, err
	}
	c, err := r.open(files[0])
	if err != nil {
		return nil, err
	}
	defer c.close()
	data, err := io.ReadAll(io.LimitReader(c.stream, most+1))
	if err == nil && len(data) > most {
		err = fmt.Errorf("the file has more than %d bytes", most)
	}
	return data, in(path, err)
}

type onDisk struct{}

func (onDisk) stat(path string) (f file, isFolder bool, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return f, false, err
	}
	f = file{name: path, size: info.Size(), open: func() (io.ReadCloser, error) { return os.Open(path) }}
	if !info.Mode().IsRegular() {
		f.size = -1
	}
	return f, info.IsDir(), nil
}

func (onDisk) glob(pattern string) ([]string, error) {
	matches, _ := filepath.Glob(pattern) // what is no pattern may be a member of an archive
	return matches, nil
}

func (d onDisk) walk(dir string) (files []file, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(member string, entry fs.DirEntry, err error) error {
		if err != nil || member == "." {
			return err
		}
		if isClutter(entry.Name()) && entry.IsDir() {
			return fs.SkipDir
		} else if isClutter(entry.Name()) || entry.IsDir() {
			return nil
		}
		f, _, err := d.stat(filepath.Join(dir, member))
		f.member = member
		files = append(files, f)
		return err
	})
	return files, err
}

func walk(at place, dir string) ([]file, error) {
	files, err := at.walk(dir)
	if err == nil && len(files) == 0 {
		err = errors.New("the folder holds no data files")
	}
	slices.SortFunc(files, func(a, b file) int { return compareNaturally(a.member, b.member) })
	return files, in(dir, err)
}

// isClutter knows what Spark, macOS and publishers leave beside the data.
func isClutter(name string) bool {
	lower := strings.ToLower(name)
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !strings.Contains(name, "=") ||
		strings.HasPrefix(lower, "readme") || strings.HasPrefix(lower, "license") || strings.HasSuffix(lower, ".crc")
}

var digitRun = regexp.MustCompile(`\d+`)

// compareNaturally puts part-2 before part-10.
func compareNaturally(a, b string) int {
	pad := func(digits string) string { return fmt.Sprintf("%020s", digits) }
	return cmp.Or(cmp.Compare(digitRun.ReplaceAllStringFunc(a, pad), digitRun.ReplaceAllStringFunc(b, pad)), cmp.Compare(a, b))
}

func (r *Reader) members(archive file) ([]file, error) {
	if members, known := r.archives[archive.name]; known {
		return members, nil
	}
	c, err := r.open(archive)
	if err != nil {
		return nil, err
	}
	return r.unzip(c)
}

func (r *Reader) unzip(c *content) (members []file, err error) {
	if c.format != zipFormat {
		return nil, fmt.Errorf("%s is neither a folder nor a zip archive", c.name)
	}
	data, size, err := r.randomAccess(c)
	if err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(data, size)
	if err != nil {
		return nil, fmt.Errorf("%s: the archive is truncated or damaged: %w", c.name, err)
	}
	archive.RegisterDecompressor(zstd.ZipMethodWinZip, zstd.ZipDecompressor())
	for _, m := range archive.File {
		switch {
		case strings.HasSuffix(m.Name, "/data.pkl"):
			return nil, refusePickle(c.name)
		case m.Name == "[Content_Types].xml" || m.Name == "mimetype":
			return nil, fmt.Errorf("%s is a spreadsheet's own format; save the sheet as CSV", c.name)
		case strings.Contains(m.Name, "_delta_log/") || strings.Contains(m.Name, ".hoodie/") || strings.HasSuffix(m.Name, ".metadata.json"):
			return nil, fmt.Errorf("%s holds a table of Delta, Hudi or Iceberg; unpack it first", c.name)
		case m.Flags&1 != 0:
			return nil, fmt.Errorf("%s is encrypted; unpack it first", c.name)
		case !strings.HasSuffix(m.Name, "/") && !slices.ContainsFunc(strings.Split(strings.TrimPrefix(m.Name, "./"), "/"), isClutter):
			members = append(members, file{name: c.name + "/" + m.Name, member: m.Name, size: int64(m.UncompressedSize64 << 1 >> 1), open: m.Open})
		}
	}
	if len(members) == 0 {
		return nil, fmt.Errorf("%s: the archive holds no data files", c.name)
	}
	if !areArrays(members) { // whose order is that of their columns
		slices.SortFunc(members, func(a, b file) int { return compareNaturally(a.member, b.member) })
	}
	if r.archives == nil {
		r.archives = map[string][]file{}
	}
	r.archives[c.name] = members
	return members, nil
}

func areArrays(members []file) bool {
	return !slices.ContainsFunc(members, func(m file) bool { return !strings.HasSuffix(m.member, ".npy") })
}

// in says where an error happened.
func in(place string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", place, err)
}
