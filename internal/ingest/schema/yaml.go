package schema

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"example.com/hopfeed/internal/base/s3"
)

// Parse reads and checks the text of a schema. A field that it does not know is an error.
func Parse(text []byte) (*Schema, error) {
	var document yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil, errors.New("the schema is empty")
	} else if err != nil {
		return nil, err
	}
	if err := decoder.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
		return nil, errors.New("a schema is one YAML document, and this file has more")
	}
	s := new(Schema)
	if err := checkShape(document.Content[0], reflect.TypeOf(s), "the schema"); err != nil {
		return nil, err
	}
	if err := document.Decode(s); err != nil {
		return nil, err
	}
	return s, s.Check()
}

// Resolve makes the schema's relative paths start at dir.
func (s *Schema) Resolve(dir string) {
	for _, path := range append(s.Files(), &s.Database, &s.Like) {
		switch {
		case *path == "" || *path == "-" || strings.Contains(*path, "://") || filepath.IsAbs(*path):
		case s3.IsAddress(dir):
			*path = s3.Join(dir, *path)
		default:
			*path = filepath.Join(dir, *path)
		}
	}
}

// Marshal returns the schema as YAML, with its comments.
func (s *Schema) Marshal() ([]byte, error) {
	var root yaml.Node
	if err := root.Encode(s); err != nil {
		return nil, err
	}
	// Encoding goes through text, which keeps the values but not where comments belong.
	root.HeadComment = comment(s.Comment)
	for _, t := range s.Tables {
		body := annotate(field(&root, "tables"), t.Name, t.Comment)
		for _, r := range t.Refs {
			annotate(field(body, "refs"), r.Name, r.Comment)
		}
	}
	for _, split := range s.Splits {
		annotate(field(&root, "splits"), split.Name, split.Comment)
	}
	return yaml.Dump(&root, yaml.WithLineWidth(-1))
}

func field(mapping *yaml.Node, name string) *yaml.Node { return annotate(mapping, name, "") }

// annotate puts a comment above an entry of a mapping, and returns the entry's value.
func annotate(mapping *yaml.Node, name, text string) *yaml.Node {
	for i := 0; i < len(mapping.Content); i += 2 {
		if key := mapping.Content[i]; key.Value == name {
			key.HeadComment = comment(text)
			return mapping.Content[i+1]
		}
	}
	return new(yaml.Node)
}

// comment marks each line, and replaces whatever else might end one: it may quote a user's values.
func comment(text string) string {
	if text == "" {
		return ""
	}
	return "# " + strings.ReplaceAll(strings.Map(func(r rune) rune {
		if r != '\n' && !strconv.IsPrint(r) {
			return '?'
		}
		return r
	}, strings.TrimSpace(text)), "\n", "\n# ")
}

// Names is a list that may be written as its only entry.
type Names []string

// UnmarshalYAML implements yaml.Unmarshaler.
func (n *Names) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*n = Names{node.Value}
		return nil
	}
	return node.Decode((*[]string)(n))
}

// MarshalYAML implements yaml.Marshaler.
func (n Names) MarshalYAML() (any, error) {
	if len(n) == 1 {
		return n[0], nil
	}
	var node yaml.Node
	err := node.Encode([]string(n))
	node.Style = yaml.FlowStyle
	return &node, err
}

// Lists that are written as mappings by name.
type (
	// Tables are a schema's tables.
	Tables = named[Table, *Table]
	// Splits are its splits.
	Splits = named[Split, *Split]
	// Refs are a table's references.
	Refs = named[Ref, *Ref]
)

type named[T any, P interface {
	*T
	name() *string
}] []P

func (t *Table) name() *string { return &t.Name }
func (s *Split) name() *string { return &s.Name }
func (r *Ref) name() *string   { return &r.Name }

func (named[T, P]) isMapping() {}

func (list *named[T, P]) UnmarshalYAML(node *yaml.Node) error {
	for pair := range slices.Chunk(node.Content, 2) {
		entry := P(new(T))
		if err := pair[1].Decode(entry); err != nil {
			return err
		}
		*entry.name(), *list = pair[0].Value, append(*list, entry)
	}
	return nil
}

func (list named[T, P]) MarshalYAML() (any, error) {
	node := &yaml.Node{Kind: yaml.MappingNode}
	for _, entry := range list {
		key, value := new(yaml.Node), new(yaml.Node)
		if err := errors.Join(key.Encode(*entry.name()), value.Encode(entry)); err != nil {
			return nil, err
		}
		node.Content = append(node.Content, key, value)
	}
	return node, nil
}

// longRef is a Ref without its short form, which is the name of the table.
type longRef Ref

// UnmarshalYAML implements yaml.Unmarshaler.
func (r *Ref) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&r.Table)
	}
	return node.Decode((*longRef)(r))
}

// MarshalYAML implements yaml.Marshaler.
func (r *Ref) MarshalYAML() (any, error) {
	if len(r.To) == 0 && slices.Equal(r.From(), []string{r.Name}) {
		return r.Table, nil
	}
	return (*longRef)(r), nil
}

// checkShape holds a node to the Go type that it will fill. The library's own check of fields stops
// at types that decode themselves, and its messages name Go types.
func checkShape(node *yaml.Node, t reflect.Type, what string) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	want := yaml.ScalarNode
	switch scalar := node.Kind == yaml.ScalarNode; {
	case node.Kind == yaml.AliasNode:
		return fmt.Errorf("line %d: a schema has no aliases; write %s out", node.Line, what)
	case node.ShortTag() == "!!null" && t == reflect.TypeFor[Table]():
		return nil // a table of the database, as it is
	case node.ShortTag() == "!!null":
		return fmt.Errorf("line %d: %s has no value", node.Line, what)
	case scalar && (t == reflect.TypeFor[Names]() || t == reflect.TypeFor[Ref]()):
	case t.Kind() == reflect.Struct, t.Kind() == reflect.Map, t.Implements(reflect.TypeFor[interface{ isMapping() }]()):
		want = yaml.MappingNode
	case t.Kind() == reflect.Slice:
		want = yaml.SequenceNode
	}
	if node.Kind != want {
		shapes := map[yaml.Kind]string{yaml.ScalarNode: "one value", yaml.MappingNode: "a mapping", yaml.SequenceNode: "a list"}
		return fmt.Errorf("line %d: %s must be %s", node.Line, what, shapes[want])
	}
	if want == yaml.MappingNode {
		return checkEntries(node, t, what)
	}
	for _, entry := range node.Content {
		if err := checkShape(entry, t.Elem(), "an entry of "+what); err != nil {
			return err
		}
	}
	return nil
}

func checkEntries(node *yaml.Node, t reflect.Type, what string) error {
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		if key.Kind != yaml.ScalarNode || seen[key.Value] {
			return fmt.Errorf("line %d: %s repeats the name %q, or has a name that is no text", key.Line, what, key.Value)
		}
		seen[key.Value] = true
		inner, known := fieldType(t, key.Value)
		if inner == nil {
			return fmt.Errorf("line %d: %s has no field %q; it takes %s", key.Line, what, key.Value, strings.Join(known, ", "))
		}
		if err := checkShape(pair[1], inner, strconv.Quote(key.Value)); err != nil {
			return err
		}
	}
	return nil
}

// fieldType returns the type of a mapping's entry, or else the names that it may have.
func fieldType(t reflect.Type, name string) (inner reflect.Type, known []string) {
	if t.Kind() != reflect.Struct {
		return t.Elem(), nil
	}
	for _, f := range reflect.VisibleFields(t) {
		tag, _, _ := strings.Cut(f.Tag.Get("yaml"), ",")
		if tag == "" || tag == "-" {
			continue
		} else if tag == name {
			return f.Type, nil
		}
		known = append(known, tag)
	}
	return nil, known
}
