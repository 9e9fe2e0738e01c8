package schema

import (
	"reflect"
	"strings"
	"testing"
)

const example = `
database: shop.sqlite
tables:
  drivers: {file: drivers.csv, key: driverId, skip: [url]}
  races:   {file: races.csv, key: raceId, time: date, header: yes}
  results: {file: results.csv, key: resultId, time: raceId.date,
            refs: {raceId: races, driverId: drivers}}
  "2024":
  laps: {from: lap times, key: [raceId, lap], types: {note: text},
         refs: {before: {table: laps, columns: [raceId, previous]}, code: {table: drivers, to: code}}}
splits:
  train: {file: dnf-train.csv, table: drivers, id: driverId, time: date}
edges:
  - {type: "drivers:knows:drivers", file: [a.csv, b.csv], src: 2, columns: [{name: w, file: w.npy}]}
`

func TestASchemaSurvivesWritingAndReading(t *testing.T) {
	s, err := Parse([]byte(example))
	if err != nil {
		t.Fatal(err)
	}
	if r := s.Table("results").Refs[1]; r.Name != "driverId" || r.Table != "drivers" || s.Tables[3].Name != "2024" || s.Edges[0].Src != "2" {
		t.Fatalf("read as %+v", s)
	}
	want, _ := Parse([]byte(example))
	s.Comment, s.Tables[0].Comment, s.Tables[2].Refs[0].Comment = "proposed", "one\rfile: x\nfile: y", "all 12 match"
	text, err := s.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	if again, err := Parse(text); err != nil || !reflect.DeepEqual(again, want) {
		t.Errorf("%v, or changed:\n%s", err, text)
	}
	if !strings.HasPrefix(string(text), "# proposed\n") || !strings.Contains(string(text), "# all 12 match\n      raceId: races\n") {
		t.Errorf("comments are misplaced:\n%s", text)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"":                                      "empty",
		"tables: {a: {file: a}}\n---\ntables:":  "one YAML document",
		"tables:\n  a: {file: a, keys: id}":     `line 2: "a" has no field "keys"`,
		"tables: [a]":                           `"tables" must be a mapping`,
		"tables: {a: {file: a}, a: {file: b}}":  `repeats the name "a"`,
		"tables: {a: {key: id}}":                "no database",
		"tables: {a: {file: a, refs: {x: b}}}":  `table "a": column "x" refers to the table "b"`,
		"tables: {a: {file: a, refs: {x: a}}}":  "has no key",
		"tables: {a: {file: a, types: {x: y}}}": `column "x": unknown dtype "y"`,
		"splits: {train: {file: a, table: b}}":  `split "train"`,
		"nodes: [null]":                         "has no value",
		"edges: [{file: a, header: maybe}]":     "yes or no",
		"tables: &t {a: {file: a, refs: *t}}":   "aliases",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
