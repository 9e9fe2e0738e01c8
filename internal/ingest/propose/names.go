package propose

import (
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

var word = regexp.MustCompile(`\p{Lu}?[\p{Ll}\p{Lo}]+|\p{Lu}+|\d+`)

// words splits a name at its capitals and marks, into lower case.
func words(name string) []string {
	return strings.Fields(strings.ToLower(strings.Join(word.FindAllString(name, -1), " ")))
}

// plain makes driverId, driver_id and DRIVERID one name.
func plain(name string) string { return strings.Join(words(name), "") }

func hasWord(name, among string) bool {
	return slices.ContainsFunc(words(name), func(w string) bool { return slices.Contains(strings.Fields(among), w) })
}

// idEndings are how the names of keys end.
var idEndings = []string{"id", "key", "uuid", "guid", "code", "no", "number", "pk", "fk", "sk", "sku"}

func looksLikeID(name string) bool {
	all := words(name)
	return len(all) > 0 && slices.Contains(idEndings, all[len(all)-1])
}

// endsInID is stricter: a "number" or a "code" is often a plain value.
func endsInID(name string) bool { return looksLikeID(name) && hasWord(name, "id uuid guid fk") }

// stems returns a table's name, and what its singular may be.
func stems(table string) []string {
	all := words(table[strings.LastIndex(table, ".")+1:])
	if len(all) > 1 && slices.Contains([]string{"dim", "fact", "tbl", "t"}, all[0]) {
		all = all[1:]
	}
	name := strings.Join(all, "")
	found := []string{name}
	for _, plural := range [][2]string{{"s", ""}, {"es", ""}, {"ies", "y"}, {"people", "person"}, {"children", "child"}} {
		if stem, ok := strings.CutSuffix(name, plural[0]); ok {
			found = append(found, stem+plural[1])
		}
	}
	return slices.DeleteFunc(found, func(stem string) bool { return stem == "" })
}

// naming is how strongly a column's name points to a table.
type naming int

const (
	unnamed  naming = iota
	byEnding        // home_team_id, or manager_id within one table
	byKey           // the name of the table's key
	byTable         // team_id or team, for teams
)

// namesTable compares a column's name with a table's and that of its key.
func namesTable(column, table, key string) naming {
	all, key := words(column), plain(key)
	found := unnamed
	for first := range all {
		name, strength := strings.Join(all[first:], ""), unnamed
		if name == key && !slices.Contains(idEndings, key) {
			strength = byKey
		}
		for _, stem := range stems(table) {
			if ending, ok := strings.CutPrefix(name, stem); ok && (ending == "" || ending == key || slices.Contains(idEndings, ending)) {
				strength = byTable
			}
		}
		if first > 0 {
			strength = min(strength, byEnding)
		}
		found = max(found, strength)
	}
	return found
}

// namesOwnTable knows the usual names of a reference to another row of the same table.
func namesOwnTable(column string) bool {
	return hasWord(column, "parent manager boss supervisor reports reply referrer referred previous")
}

// splitRole returns "train" for "churn_train", and likewise for the other usual splits.
func splitRole(table string) string {
	all := words(table)
	for _, role := range []string{"train", "val", "valid", "validation", "test"} {
		if len(all) > 0 && (all[0] == role || all[len(all)-1] == role) {
			return role
		}
	}
	return ""
}

func count(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}
