package ingest

import (
	"fmt"
	"slices"
	"strings"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/dataset/summary"
	"example.com/hopfeed/internal/ingest/schema"
)

// earlier has the columns of the data set that an import is to be like, by what they belong to.
// It is nil without one.
type earlier map[owner][]format.Column

// owner is the "nodes", "edges" or "labels" of a type.
type owner struct{ domain, typeName string }

func (im *importer) readEarlier() error {
	if im.schema.Like == "" {
		return nil
	}
	text, err := im.reader.ReadSmall(strings.TrimSuffix(im.schema.Like, "/") + "/" + format.ManifestName)
	if err != nil {
		return fmt.Errorf("--like takes a data set: %w", err)
	}
	m, err := format.Parse(text)
	if err != nil {
		return fmt.Errorf("--like %s: %w", im.schema.Like, err)
	}
	im.like = earlierOf(m)
	return nil
}

func earlierOf(m *format.Manifest) earlier {
	e := earlier{}
	for _, t := range m.NodeTypes {
		e[owner{"nodes", t.Name}] = t.Columns
		for _, split := range t.Splits {
			labels := owner{"labels", t.Name}
			e[labels] = append(e[labels], split.Labels...)
		}
	}
	for _, t := range m.EdgeTypes {
		e[owner{"edges", t.Name()}] = t.Columns
	}
	return e
}

// types returns the types that keep columns of text what they were, whatever they look like now.
func (e earlier) types(of owner) map[string]string {
	types := map[string]string{}
	for _, c := range e[of] {
		switch {
		case c.Kind == format.Padded:
			types[c.Name] = schema.List
		case c.Kind == format.Text:
			types[c.Name] = schema.Text
		case len(c.Classes) > 0:
			types[c.Name] = schema.Category
		}
	}
	return types
}

func (e earlier) labelTypes(table string) map[string]string { return e.types(owner{"labels", table}) }

func (e earlier) tableTypes(t *schema.Table) map[string]string {
	types := e.types(owner{"nodes", t.Name})
	if renamed, ok := types[timeName+"_"]; ok && t.Time != timeName {
		types[timeName] = renamed
	}
	return types
}

// keepClasses gives each class the number that it had in the earlier data set, and new ones the next.
func (im *importer) keepClasses(in *build.Input) error {
	if im.like == nil {
		return nil
	}
	columns := map[owner][][]build.Column{}
	var owners []owner
	add := func(of owner, some []build.Column) {
		if columns[of] = append(columns[of], some); len(columns[of]) == 1 {
			owners = append(owners, of)
		}
	}
	for _, t := range in.Nodes {
		add(owner{"nodes", t.Name}, t.Columns)
		for _, split := range t.Splits {
			add(owner{"labels", t.Name}, split.Labels)
		}
	}
	for i := range in.Edges {
		add(owner{"edges", in.EdgeType(i)}, in.Edges[i].Columns)
	}
	for _, of := range owners {
		for _, some := range columns[of] {
			for i := range some {
				if err := im.keepClassesOf(of, &some[i]); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (im *importer) keepClassesOf(of owner, c *build.Column) error {
	title := fmt.Sprintf("%s, column %q", summary.Title(of.domain, of.typeName), c.Name)
	i := slices.IndexFunc(im.like[of], func(old format.Column) bool { return old.Name == c.Name })
	if i < 0 {
		if c.Classes != nil {
			im.warn("%s is not in %s, so its classes are numbered afresh", title, im.schema.Like)
		}
		return nil
	}
	old := im.like[of][i]
	switch {
	case len(old.Classes) > 0 && c.Classes == nil:
		return fmt.Errorf("%s has classes in %s and none now; if it still holds names, give --column-type %q", title, im.schema.Like, c.Name+"="+schema.Category)
	case len(old.Classes) == 0 && len(c.Classes) > 0 && (old.Stats != nil || old.DType != blocks.Float64):
		return fmt.Errorf("%s has no classes in %s, and now holds text such as %.40q", title, im.schema.Like, c.Classes[len(c.Classes)-1])
	case len(old.Classes) == 0:
		return nil
	}
	known := map[string]bool{}
	for _, class := range old.Classes {
		known[class] = true
	}
	added := slices.DeleteFunc(slices.Clone(c.Classes), func(class string) bool { return known[class] })
	renumberClasses(c, slices.Concat(old.Classes, added))
	if note := fmt.Sprintf("%s keeps the %d classes of %s, and adds %d", title, len(old.Classes), im.schema.Like, len(added)); !slices.Contains(im.report.Notes, note) {
		im.note("%s", note)
	}
	return nil
}

// renumberClasses makes a column's numbers stand for classes, which must include all of its own.
func renumberClasses(c *build.Column, classes []string) {
	numbers := make(map[string]int64, len(classes))
	for i, class := range classes {
		numbers[class] = int64(i)
	}
	moved, old := make([]int64, len(c.Classes)), *c
	for i, class := range c.Classes {
		moved[i] = numbers[class]
	}
	if c.Classes = classes; len(old.Classes) <= len(classes) && slices.Equal(old.Classes, classes[:len(old.Classes)]) {
		return
	}
	c.DType, c.Data = blocks.Int64, words(func(first int64, into []int64) error {
		stored := blocks.Tensor{DType: old.DType, Data: make([]byte, len(into)*old.DType.Size())}
		err := build.ReadAt(old.Data, stored.Data, first*int64(old.DType.Size()))
		for i := range into {
			if into[i] = stored.Int(i); uint64(into[i]) < uint64(len(moved)) {
				into[i] = moved[into[i]]
			}
		}
		return err
	})
}
