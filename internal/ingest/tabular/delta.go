package tabular

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go"
)

// The folder of a Delta, Hudi or Iceberg table also holds files whose rows have been deleted or
// replaced. Only its log says which count.

// deltaAction is a line of a Delta log, or a row of its checkpoint.
type deltaAction struct {
	Add *struct {
		Path            string             `json:"path" parquet:"path,optional"`
		PartitionValues map[string]*string `json:"partitionValues" parquet:"partitionValues,optional"`
		DeletionVector  *struct {
			Cardinality int64 `json:"cardinality" parquet:"cardinality,optional"`
		} `json:"deletionVector" parquet:"deletionVector,optional"`
	} `json:"add" parquet:"add,optional"`
	Remove *struct {
		Path string `json:"path" parquet:"path,optional"`
	} `json:"remove" parquet:"remove,optional"`
	MetaData *struct {
		Configuration map[string]*string `json:"configuration" parquet:"configuration,optional"`
	} `json:"metaData" parquet:"metaData,optional"`
	Sidecar *struct {
		Path string `json:"path" parquet:"path,optional"`
	} `json:"sidecar" parquet:"sidecar,optional"`
}

var (
	deltaCommit     = regexp.MustCompile(`^(\d{20})\.json$`)
	deltaCheckpoint = regexp.MustCompile(`^(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet$`)
	// innerPath is what a path to some files of a table has after the table's folder.
	innerPath = regexp.MustCompile(`(/[^/]*=[^/]*)*(/[^/]*[*?\[].*)?/*$`)
)

const rewriteTable = "write its rows to plain Parquet with the engine that reads it, and import that"

// currentFiles returns those of the files found at a path that are part of their table now.
func (r *Reader) currentFiles(at string, files []file) ([]file, error) {
	if len(files) == 0 || len(files) == 1 && files[0].member == "" {
		return files, nil
	}
	at = filepath.ToSlash(at)
	root := cmp.Or(innerPath.ReplaceAllString(at, ""), ".")
	var unreadable error // a marker that cannot be looked for may be there
	find := func(marker string) []file {
		found, err := r.find(marker)
		if _, failed := errors.AsType[*fs.PathError](err); failed {
			unreadable = err
		}
		return found
	}
	if find(root+"/.hoodie") != nil {
		return nil, fmt.Errorf("%s is a Hudi table, whose files hold deleted rows too; %s", root, rewriteTable)
	} else if find(strings.TrimSuffix(root, "/data")+"/metadata/*.metadata.json") != nil {
		return nil, fmt.Errorf("%s is an Iceberg table, whose files hold deleted rows too; %s", root, rewriteTable)
	}
	// The table may also lie further down. Only the first file's folders are tried, as each costs a listing.
	for inner := filepath.ToSlash(files[0].name); strings.Contains(inner, "/"); {
		if inner = inner[:strings.LastIndex(inner, "/")]; !isWithin(inner, root) || isWithin(root, inner) || find(inner+"/_delta_log") == nil {
			continue
		} else if !isWithin(at, inner) {
			return nil, fmt.Errorf("%s is a Delta table within %s; name that folder itself", inner, at)
		}
		root = inner
	}
	log := find(root + "/_delta_log")
	if log == nil || unreadable != nil {
		return files, unreadable
	}
	live, err := r.replayDelta(log)
	if err != nil {
		return nil, in(root, err)
	}
	var current []file
	for _, f := range files {
		inner, _ := filepath.Rel(root, f.name)
		if action, isLive := live[filepath.ToSlash(inner)]; isLive {
			delete(live, filepath.ToSlash(inner))
			for _, name := range slices.Sorted(maps.Keys(action.Add.PartitionValues)) {
				if value := cmp.Or(action.Add.PartitionValues[name], new(string)); !strings.Contains("/"+f.member, "/"+name+"=") {
					f.member = name + "=" + url.PathEscape(*value) + "/" + f.member
				}
			}
			current = append(current, f)
		}
	}
	if len(live) > 0 && isWithin(root, at) {
		return nil, fmt.Errorf("%s: the Delta log lists %q, which is not in the folder", root, slices.Min(slices.Collect(maps.Keys(live))))
	} else if len(current) == 0 {
		return nil, fmt.Errorf("%s: by its Delta log, the table has no rows there", at)
	}
	return current, nil
}

func isWithin(path, folder string) bool {
	inner, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(inner)
}

// replayDelta returns the files of a table's last version, by their paths.
func (r *Reader) replayDelta(log []file) (map[string]deltaAction, error) {
	commits, checkpoints, newest, first := map[int][]file{}, map[int][]file{}, -1, 0
	for _, f := range log {
		if m := deltaCommit.FindStringSubmatch(f.member); m != nil {
			version, _ := strconv.Atoi(m[1])
			commits[version], newest = []file{f}, max(newest, version)
		} else if m := deltaCheckpoint.FindStringSubmatch(f.member); m != nil {
			version, _ := strconv.Atoi(m[1])
			parts, _ := strconv.Atoi(m[2])
			if checkpoints[version] = append(checkpoints[version], f); len(checkpoints[version]) >= parts && version >= first {
				first, newest = version, max(newest, version)
			}
		}
	}
	if first > 0 {
		commits[first] = checkpoints[first]
	}
	live, mapsColumns := map[string]deltaAction{}, false
	for version := first; version <= max(newest, 0); version++ {
		if commits[version] == nil {
			return nil, fmt.Errorf("the Delta log lacks version %d; %s", version, rewriteTable)
		}
		var actions []deltaAction
		for _, f := range commits[version] {
			some, err := r.readDelta(f)
			if actions = append(actions, some...); err != nil {
				return nil, in(f.name, err)
			}
		}
		for _, action := range actions { // a file that one version removes and adds stays
			if action.Remove != nil {
				delete(live, unescapePath(action.Remove.Path))
			}
		}
		for _, action := range actions {
			if action.Add != nil && action.Add.Path != "" {
				live[unescapePath(action.Add.Path)] = action
			} else if action.MetaData != nil {
				mode := action.MetaData.Configuration["delta.columnMapping.mode"]
				mapsColumns = mode != nil && *mode != "none"
			} else if action.Sidecar != nil && action.Sidecar.Path != "" {
				return nil, fmt.Errorf("the Delta checkpoint has sidecar files; %s", rewriteTable)
			}
		}
	}
	for _, action := range live {
		if vector := action.Add.DeletionVector; mapsColumns || vector != nil && vector.Cardinality > 0 {
			return nil, fmt.Errorf("the Delta table uses deletion vectors or column mapping; %s", rewriteTable)
		}
	}
	return live, nil
}

func unescapePath(escaped string) string {
	plain, _ := url.PathUnescape(escaped)
	return cmp.Or(plain, escaped)
}

func (r *Reader) readDelta(f file) (actions []deltaAction, err error) {
	c, err := r.open(f)
	if err != nil {
		return nil, err
	}
	defer c.close()
	if c.format == parquetFormat {
		data, size, err := r.randomAccess(c)
		if err == nil {
			err = guarded(func() error { actions, err = parquet.Read[deltaAction](data, size); return err })
		}
		return actions, err
	}
	for lines := json.NewDecoder(c.stream); lines.More() && err == nil; {
		actions = append(actions, deltaAction{})
		err = lines.Decode(&actions[len(actions)-1])
	}
	return actions, err
}
