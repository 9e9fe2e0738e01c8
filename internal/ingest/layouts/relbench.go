package layouts

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"example.com/hopfeed/internal/ingest/schema"
)

// RelBench keeps db/TABLE.parquet and tasks/TASK/{train,val,test}.parquet. From its version 3 a
// manifest beside them says what their columns are; before, each file's own metadata did.
const relBenchManifest = "manifest.yaml"

const recommendation = "recommendation"

var relBenchSplits = []string{"train", "val", "test"}

type relBenchTable struct {
	Key  string            `yaml:"pkey"`
	Time string            `yaml:"time_col"`
	Refs map[string]string `yaml:"fkeys"`
}

type relBenchTask struct {
	Kind  string `yaml:"kind"`
	Type  string `yaml:"task_type"`
	Table string `yaml:"entity_table"`
	ID    string `yaml:"entity_col"`
	// A task that recommends names its entities in these.
	SrcTable string      `yaml:"src_entity_table"`
	SrcID    string      `yaml:"src_entity_col"`
	Time     string      `yaml:"time_col"`
	Target   string      `yaml:"target_col"`
	Removed  [][2]string `yaml:"remove_columns"` // of the database, which would give the label away
}

// cutTask splits ROOT/tasks/TASK. Any other path is a root.
func cutTask(from string) (root, task string) {
	if parent, name := path.Split(strings.TrimSuffix(from, "/")); path.Base(parent) == "tasks" {
		return cmp.Or(strings.TrimSuffix(strings.TrimSuffix(parent, "tasks/"), "/"), "."), name
	}
	return from, ""
}

func (l *Layout) matching(pattern string) []string {
	return slices.DeleteFunc(slices.Clone(l.files), func(file string) bool {
		matches, _ := path.Match(pattern, file)
		return !matches
	})
}

func (l *Layout) isRelBench() bool {
	tables := l.matching("db/*.parquet")
	if len(tables) == 0 || l.has(relBenchManifest) {
		return len(tables) > 0
	}
	_, _, err := l.relBenchFooter(tables[0])
	return err == nil
}

// readRelBench describes the database with all its tasks, or with the only one that is named.
func (l *Layout) readRelBench(only string) error {
	tables, err := l.relBenchTables()
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		file, err := l.resolve("db/" + name + ".parquet")
		if err != nil {
			return err
		}
		given := tables[name]
		t := &schema.Table{Name: name, Origin: schema.Origin{File: schema.Names{file}}, Time: given.Time}
		if given.Key != "" {
			t.Key = schema.Names{given.Key}
		}
		for _, column := range slices.Sorted(maps.Keys(given.Refs)) {
			t.Refs = append(t.Refs, &schema.Ref{Name: column, Table: given.Refs[column]})
		}
		l.Tables = append(l.Tables, t)
	}
	var tasks []string
	for _, file := range l.matching("tasks/*/*") {
		if task := path.Base(path.Dir(file)); !slices.Contains(tasks, task) && (only == "" || task == only) {
			tasks = append(tasks, task)
			if err := l.addRelBenchTask(task, only != ""); err != nil {
				return fmt.Errorf("%stasks/%s: %w", l.root, task, err)
			}
		}
	}
	if only != "" && len(tasks) == 0 {
		return fmt.Errorf("%s has no task %q", l.root, only)
	}
	l.Ordered = true
	l.note("RelBench's own loader also takes rows from the very time of a seed; time_inclusive does the same")
	return nil
}

func (l *Layout) relBenchTables() (map[string]relBenchTable, error) {
	var manifest struct {
		Tables map[string]relBenchTable `yaml:"tables"`
	}
	if l.has(relBenchManifest) {
		err := l.readYAML(relBenchManifest, &manifest)
		if err == nil && len(manifest.Tables) == 0 {
			err = fmt.Errorf("%s%s lists no tables", l.root, relBenchManifest)
		}
		return manifest.Tables, err
	}
	tables := map[string]relBenchTable{}
	for _, file := range l.matching("db/*.parquet") {
		t, _, err := l.relBenchFooter(file)
		if err != nil {
			return nil, err
		}
		tables[strings.TrimSuffix(path.Base(file), ".parquet")] = t
	}
	return tables, nil
}

func (l *Layout) readYAML(file string, into any) error {
	text, err := l.reader.ReadSmall(l.root + file)
	if err != nil {
		return err
	}
	if err := yaml.Unmarshal(text, into); err != nil {
		return fmt.Errorf("%s%s: %w", l.root, file, err)
	}
	return nil
}

func (l *Layout) relBenchFooter(file string) (t relBenchTable, columns []string, err error) {
	columns, metadata, err := l.reader.ParquetFooter(l.root + file)
	if err != nil {
		return t, nil, err
	}
	decode := func(key string, into any) error { return json.Unmarshal([]byte(metadata[key]), into) }
	if cmp.Or(decode("pkey_col", &t.Key), decode("time_col", &t.Time), decode("fkey_col_to_pkey_table", &t.Refs)) != nil {
		err = fmt.Errorf("%s%s lacks RelBench's pkey_col, time_col and fkey_col_to_pkey_table", l.root, file)
	}
	return t, columns, err
}

// addRelBenchTask adds a task's files as splits. A task that needs columns to be hidden changes the
// database for all others, so it is taken only alone.
func (l *Layout) addRelBenchTask(name string, alone bool) error {
	folder := "tasks/" + name + "/"
	splits := slices.DeleteFunc(slices.Clone(relBenchSplits), func(split string) bool { return !l.has(folder + split + ".parquet") })
	task, lack := new(relBenchTask), "it has no train.parquet, val.parquet or test.parquet"
	var err error
	if len(splits) > 0 {
		if lack, err = l.describeRelBenchTask(task, folder, folder+splits[0]+".parquet"); err != nil {
			return err
		}
	}
	switch {
	case lack != "" && alone:
		return fmt.Errorf("the task cannot be imported: %s", lack)
	case lack != "":
		l.warn("the task %s is left out: %s", name, lack)
		return nil
	case task.Type == recommendation && !alone:
		l.warn("the task %s is left out, as its labels are lists of ids, padded to the longest; import %s%s for it alone", name, l.root, folder)
		return nil
	case len(task.Removed) > 0 && !alone:
		l.warn("the task %s is left out, as it needs columns to be hidden; import %s%s for it alone", name, l.root, folder)
		return nil
	}
	for _, pair := range task.Removed {
		if err := l.hide(pair[0], pair[1]); err != nil {
			return err
		}
	}
	for _, split := range splits {
		described := &schema.Split{
			Name: split, Origin: schema.Origin{File: schema.Names{l.root + folder + split + ".parquet"}},
			Table: task.Table, ID: schema.Names{task.ID}, Time: task.Time,
		}
		if !alone {
			described.Name = name + "-" + split
		}
		l.Splits = append(l.Splits, described)
	}
	return nil
}

// describeRelBenchTask fills in a task from its manifest or its first file, or says what it lacks.
func (l *Layout) describeRelBenchTask(task *relBenchTask, folder, first string) (lack string, err error) {
	if l.has(folder + relBenchManifest) {
		err = l.readYAML(folder+relBenchManifest, task)
	} else {
		err = l.describeOldTask(task, folder, first)
	}
	if err != nil {
		return "", err
	}
	task.Table, task.ID = cmp.Or(task.Table, task.SrcTable), cmp.Or(task.ID, task.SrcID)
	entities := l.Table(task.Table)
	switch {
	case task.Type == recommendation && task.Table == "":
		return "this older layout does not say for which table it recommends; describe it as a split in a schema", nil
	case entities == nil:
		return "", fmt.Errorf("the task is about the table %q, which the database does not have", task.Table)
	case task.Kind == "autocomplete": // whose files name their columns as the table does
		task.ID = cmp.Or(task.ID, strings.Join(entities.Key, ""), "primary_key")
		task.Time = cmp.Or(task.Time, entities.Time)
		task.Removed = append(task.Removed, [2]string{task.Table, task.Target})
	}
	return "", nil
}

func (l *Layout) describeOldTask(task *relBenchTask, folder, first string) error {
	described, columns, err := l.relBenchFooter(first)
	if err != nil {
		return err
	}
	if task.Time = described.Time; len(described.Refs) > 1 {
		task.Type = recommendation
		return nil
	}
	for column, table := range described.Refs {
		task.ID, task.Table = column, table
	}
	entities := l.Table(task.Table)
	if entities == nil {
		return nil
	}
	theirs, _, err := l.reader.ParquetFooter(entities.File[0])
	for _, label := range columns {
		if label != task.ID && label != task.Time && slices.Contains(theirs, label) {
			task.Removed = append(task.Removed, [2]string{task.Table, label})
			l.warn("%s%s predicts the column %q; this older layout does not list others that give it away, so skip those in a schema", l.root, folder, label)
		}
	}
	return err
}

// hide leaves a column out of the database. RelBench ignores one that is not there.
func (l *Layout) hide(table, column string) error {
	t := l.Table(table)
	if t == nil || slices.Contains(t.Skip, column) {
		return nil
	}
	names, _, err := l.reader.ParquetFooter(t.File[0])
	if slices.Contains(names, column) {
		t.Skip = append(t.Skip, column)
		t.Refs = slices.DeleteFunc(t.Refs, func(r *schema.Ref) bool { return r.Name == column })
		l.note("%s.%s is left out, as the task asks", table, column)
	}
	return err
}
