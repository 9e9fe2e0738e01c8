package ingest

import (
	"fmt"
	"maps"
	"slices"

	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/ingest/schema"
	"example.com/hopfeed/internal/ingest/tabular"
)

// seeds is a split of a table under construction: nodes, each with a time and labels.
type seeds struct {
	sheet
	spec       *schema.Split
	table      *table
	id         []string // its columns that name the node
	timeColumn string
	made       build.NodeSplit
}

// eachSplit stops at the first error, and names its split.
func (im *importer) eachSplit(step func(*seeds) error) error {
	for _, s := range im.seeds {
		if err := step(s); err != nil {
			return s.within(err)
		}
	}
	return nil
}

func (im *importer) openSeeds(s *seeds) error {
	if s.id = s.spec.ID; len(s.id) == 0 {
		s.id = s.table.spec.Key
	}
	if err := im.openSheet(&s.sheet, s.id, nil, s.spec.Time, im.like.labelTypes(s.table.name)); err != nil {
		return err
	}
	if s.timeColumn = s.heading(s.spec.Time); s.spec.Time != "" && s.timeColumn == "" {
		return fmt.Errorf("%s has no column %q for the time; it has %.40q", s.Name, s.spec.Time, s.Names())
	}
	return nil
}

// byKey reports whether the split names its nodes by the table's key, and not by row number.
func (s *seeds) byKey() bool { return len(s.id) == len(s.table.spec.Key) }

func (im *importer) loadSeeds(s *seeds) error {
	text := make([]bool, len(s.Keys))
	if s.byKey() {
		s.markText(text, s.id, s.table, s.table.spec.Key)
	}
	if err := s.Load(text...); err != nil {
		return err
	}
	if im.report.addSheet(&s.sheet); s.Rows == 0 {
		im.warn("%s (%s) is empty", s.Name, s.title())
	}
	return nil
}

// addTime refuses a seed without a time, which would see all of the future.
func (s *seeds) addTime(c *clock, column build.Column) error {
	if c == nil {
		return nil
	} else if c.empty > 0 {
		return fmt.Errorf("%s, column %q: the time is empty, and every seed needs one", s.Where(c.anEmpty), c.Name)
	}
	column.Rows, column.Data, column.Measure = s.Rows, c.as(column.DType), false
	s.made.Times = &column
	return nil
}

func (im *importer) makeSplits() error {
	for _, step := range []func(*seeds) error{im.findSeeds, im.retypeLabels, im.makeLabels} {
		if err := im.eachSplit(step); err != nil {
			return err
		}
	}
	for _, s := range im.seeds {
		s.table.splits = append(s.table.splits, s.made)
	}
	for _, t := range im.tables {
		shareClasses(t.splits)
	}
	return nil
}

func (im *importer) findSeeds(s *seeds) (err error) {
	from := s.keyColumns(s.id)
	var match rowReader
	if !s.byKey() {
		match = s.table.nodes.matcher(from[0])
	} else if match, err = im.matcher(s.table, s.table.spec.Key, from); err != nil {
		return err
	}
	s.made.Name, s.made.Rows = s.name, make([]uint32, s.Rows)
	return im.eachBlock(s.Rows, blockRows, func(first int64, n int) error {
		rows := s.made.Rows[first:][:n]
		if err := match(first, rows); err != nil {
			return err
		}
		if i := int64(slices.IndexFunc(rows, func(row uint32) bool { return row >= noValue })); i >= 0 {
			return fmt.Errorf("%s: %s is no row of %s", s.Where(first+i), describeKey(from, first+i), s.table.title())
		}
		return nil
	})
}

// retypeLabels reads a label as text if it is text in another split of the table, where "1" is a
// class and not the number 1.
func (im *importer) retypeLabels(s *seeds) (err error) {
	for i, c := range s.Columns {
		isText := func(other *seeds) bool {
			twin := other.column(c.Name)
			return other.table == s.table && twin != nil && twin.IsText()
		}
		if c.Name != s.timeColumn && !c.IsText() && slices.ContainsFunc(im.seeds, isText) {
			var text *tabular.Column
			if text, err = im.readAgain(&s.sheet, c.Name, schema.String); err != nil {
				return err
			}
			s.Columns[i] = text
		}
	}
	return nil
}

func (im *importer) makeLabels(s *seeds) error {
	for _, c := range s.Columns {
		if c.Name == s.timeColumn {
			continue
		}
		label, err := im.feature(&s.sheet, c)
		if err != nil {
			return err
		}
		label.Measure = false
		s.made.Labels = append(s.made.Labels, label)
	}
	return nil
}

// shareClasses gives a label the same class numbers in all splits of a table.
func shareClasses(splits []build.NodeSplit) {
	classes := map[string]map[string]bool{} // by label
	for _, split := range splits {
		for _, label := range split.Labels {
			if label.Classes != nil && classes[label.Name] == nil {
				classes[label.Name] = map[string]bool{}
			}
			for _, class := range label.Classes {
				classes[label.Name][class] = true
			}
		}
	}
	for _, split := range splits {
		for i, label := range split.Labels {
			if label.Classes != nil {
				renumberClasses(&split.Labels[i], slices.Sorted(maps.Keys(classes[label.Name])))
			}
		}
	}
}
