package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"example.com/hopfeed/internal/ingest/schema"
	"example.com/hopfeed/internal/ingest/tabular"
)

// hintFlags overrule what import detects. Those that are lists take VALUE or FILE=VALUE.
type hintFlags struct {
	Src        []string          `sep:"none" placeholder:"COLUMN" help:"The sources' column, by name or by number from 1."`
	Dst        []string          `sep:"none" placeholder:"COLUMN" help:"The destinations' column."`
	ID         []string          `sep:"none" placeholder:"COLUMN" help:"The id column of node lists and tables, or none."`
	Columns    []string          `sep:"none" placeholder:"A,B,C" help:"Names for all the columns of edge lists."`
	Header     []string          `sep:"none" placeholder:"yes|no" help:"Whether edge and node lists start with column names."`
	SkipRows   []string          `sep:"none" placeholder:"N" help:"Lines to skip at the top of edge and node lists."`
	Separator  []string          `sep:"none" placeholder:"SEP" help:"comma, semicolon, tab, bar, space, :: or a character."`
	Encoding   []string          `sep:"none" placeholder:"NAME" help:"Of text that is not UTF-8 and has no byte order mark, such as windows-1252 or shift_jis."`
	Decimal    []string          `sep:"none" placeholder:"point|comma" help:"The decimal mark."`
	DateOrder  []string          `sep:"none" placeholder:"dmy|mdy" help:"Whether 01/02/2024 starts with the day or the month."`
	EdgeLayout []string          `sep:"none" placeholder:"rows|columns" help:"Whether an array's edges are its rows, [E,2], or its columns, [2,E]; or matrix, for text that is an adjacency matrix."`
	SkipColumn []string          `sep:"none" placeholder:"NAME" help:"A column to leave out, in any file."`
	ColumnType map[string]string `mapsep:"none" placeholder:"NAME=TYPE" help:"A column's type, in any file: text, category, date, seconds, list or a dtype such as float32."`
}

// hintFlag says how one flag sets a hint.
type hintFlag struct {
	name      string
	arguments []string
	choices   []string
	reach     tabular.Role // without FILE=, it applies to this role and those before it
	set       func(h *schema.Source, value string)
}

func (f *hintFlags) all() []hintFlag {
	const edges, lists, tables, every = tabular.EdgeList, tabular.NodeList, tabular.NodeData, tabular.Members
	return []hintFlag{
		{"--src", f.Src, nil, edges, func(h *schema.Source, v string) { h.Src = v }},
		{"--dst", f.Dst, nil, edges, func(h *schema.Source, v string) { h.Dst = v }},
		{"--id", f.ID, nil, tables, func(h *schema.Source, v string) { h.ID = v }},
		{"--columns", f.Columns, nil, edges, func(h *schema.Source, v string) { h.Names = strings.Split(v, ",") }},
		{"--header", f.Header, []string{"yes", "no"}, lists, func(h *schema.Source, v string) { h.Header = v }},
		{"--skip-rows", f.SkipRows, nil, lists, func(h *schema.Source, v string) { h.SkipRows, _ = strconv.Atoi(v) }},
		{"--separator", f.Separator, nil, every, func(h *schema.Source, v string) { h.Separator = v }},
		{"--encoding", f.Encoding, nil, every, func(h *schema.Source, v string) { h.Encoding = v }},
		{"--decimal", f.Decimal, []string{"point", "comma"}, every, func(h *schema.Source, v string) { h.Decimal = v }},
		{"--date-order", f.DateOrder, []string{"dmy", "mdy"}, every, func(h *schema.Source, v string) { h.DateOrder = v }},
		{"--edge-layout", f.EdgeLayout, []string{"rows", "columns", "matrix"}, every, func(h *schema.Source, v string) { h.EdgeLayout = v }},
	}
}

func cutFile(argument string) (file, value string) {
	if at := strings.LastIndex(argument, "="); at > 0 {
		return argument[:at], argument[at+1:]
	}
	return "", argument
}

// check refuses a value that would be ignored. inputs are the arguments of the flags that name files.
func (f *hintFlags) check(inputs []string) error {
	for _, flag := range f.all() {
		for _, argument := range flag.arguments {
			file, value := cutFile(argument)
			if file != "" && !slices.ContainsFunc(inputs, func(input string) bool { return strings.HasSuffix("="+input, "="+file) }) {
				return fmt.Errorf("%s names the file %q, which is not among the inputs; spell it as there", flag.name, file)
			}
			if flag.choices != nil && !slices.Contains(flag.choices, value) {
				return fmt.Errorf("%s takes %s, not %q", flag.name, strings.Join(flag.choices, " or "), value)
			}
			if n, err := strconv.Atoi(value); flag.name == "--skip-rows" && (err != nil || n < 0 || n > schema.MaxSkippedRows) {
				return fmt.Errorf("--skip-rows takes a number from 0 to %d, not %q", schema.MaxSkippedRows, value)
			}
		}
	}
	for name, wanted := range f.ColumnType {
		if err := schema.CheckType(wanted); err != nil {
			return fmt.Errorf("--column-type %s: %w", name, err)
		}
	}
	return nil
}

// apply writes the flags into the schema's sources.
func (f *hintFlags) apply(s *schema.Schema) {
	if s.Skip = append(s.Skip, f.SkipColumn...); s.Types == nil {
		s.Types = map[string]string{}
	}
	for name, wanted := range f.ColumnType {
		s.Types[name] = wanted
	}
	for _, source := range s.Sources() {
		f.applyTo(source, tabular.Members)
	}
	toTable := func(origin schema.Origin, reading *schema.Reading) {
		source := schema.Source{File: origin.File, Reading: *reading}
		if len(source.File) == 0 {
			source.File = []string{s.Database}
		}
		f.applyTo(&source, tabular.Members)
		*reading = source.Reading
	}
	for _, t := range s.Tables {
		toTable(t.Origin, &t.Reading)
	}
	for _, split := range s.Splits {
		toTable(split.Origin, &split.Reading)
	}
	for _, t := range s.Nodes {
		f.applyTo(&t.Source, tabular.NodeList)
		for _, c := range t.Columns {
			f.applyTo(&c.Source, tabular.NodeData)
		}
	}
	for _, t := range s.Edges {
		f.applyTo(&t.Source, tabular.EdgeList)
		for _, pairs := range t.HeldOut {
			f.applyTo(&pairs.Source, tabular.EdgeList)
		}
	}
}

func (f *hintFlags) applyTo(source *schema.Source, role tabular.Role) {
	if len(source.File) == 0 {
		return
	}
	for _, scope := range []string{"", source.File[0]} {
		for _, flag := range f.all() {
			for _, argument := range flag.arguments {
				if named, value := cutFile(argument); named == scope && (named != "" || role <= flag.reach) {
					flag.set(source, value)
				}
			}
		}
	}
}
