package tabular

import (
	"bufio"
	"errors"
	"fmt"
	"html"
	"io"
	"regexp"
	"slices"
	"strings"
)

// gmlToken matches white space, a comment, a bracket, text in quotes or a word.
var gmlToken = regexp.MustCompile(`^(\s+|#.*\n|[\[\]]|"[^"]*"|[^\s\[\]"#][^\s\[\]"]*)`)

// gml reads the nodes or the edges of a GML document: pairs of a key and a value, which may be a
// list of pairs in brackets.
type gml struct {
	into   *records
	tokens *bufio.Scanner
	values map[string][]string // of the open node or edge
	names  []string            // of those, in order
}

func readGML(text io.Reader, into *records) error {
	wanted := map[bool]string{true: "edge", false: "node"}[into.wantsEdges("GML")]
	g := gml{into: into, tokens: bufio.NewScanner(text), values: map[string][]string{}}
	g.tokens.Buffer(nil, MaxLine)
	g.tokens.Split(func(data []byte, atEnd bool) (int, []byte, error) {
		token := gmlToken.Find(data)
		if !atEnd && (len(token) == len(data) || token == nil) {
			return 0, nil, nil
		} else if token == nil && len(data) > 0 && data[0] == '"' {
			return 0, nil, errOpenQuote
		} else if token == nil {
			return len(data), nil, nil
		}
		return len(token), token, nil
	})
	into.line, into.Undirected = 1, true
	graphs := 0
	return g.list(nil, func(path []string, value string) error {
		switch {
		case path[0] != "graph":
		case len(path) == 1:
			if graphs++; graphs > 1 {
				return errors.New("the file has several graphs; save each in a file of its own")
			}
		case len(path) == 2 && path[1] == "directed":
			into.Undirected = value == "0"
		case path[1] != wanted:
		case len(path) == 2:
			return g.endRow()
		case value != "]":
			name := strings.Join(path[2:], ".")
			if g.values[name] == nil {
				g.names = append(g.names, name)
			}
			g.values[name] = append(g.values[name], html.UnescapeString(strings.Trim(value, `"`)))
		}
		return nil
	})
}

// next returns the next token that counts, or "" at the end.
func (g *gml) next() (string, error) {
	for g.tokens.Scan() {
		token := g.tokens.Text()
		if g.into.line += int64(strings.Count(token, "\n")); token[0] != '#' && strings.TrimSpace(token) != "" {
			return token, nil
		}
	}
	if errors.Is(g.tokens.Err(), bufio.ErrTooLong) {
		return "", errLongLine
	}
	return "", explainRead(g.tokens.Err())
}

// list reads pairs up to the end of their list, and visits each value with the keys that lead to
// it. A list is visited after what it holds, with the value "]".
func (g *gml) list(path []string, visit func(path []string, value string) error) error {
	for len(path) < maxNesting {
		key, err := g.next()
		if err != nil || key == "" && path == nil || key == "]" && path != nil {
			return err
		}
		value, err := g.next()
		switch {
		case err != nil:
		case value == "":
			err = errors.New("the file ends within a list; it may be truncated")
		case strings.ContainsAny(key[:1], `[]"`) || value == "]":
			err = fmt.Errorf("%.40q %.40q is not a key and a value", key, value)
		case value == "[":
			err, value = g.list(append(path, key), visit), "]"
		}
		if err == nil {
			err = visit(append(path, key), value)
		}
		if err != nil {
			return err
		}
	}
	return errNesting
}

// endRow stores the open node or edge. A key that is repeated is a list.
func (g *gml) endRow() error {
	for _, name := range g.names {
		if values := g.values[name]; len(values) == 1 {
			g.into.set(name, []byte(values[0]))
		} else {
			values = slices.DeleteFunc(values, func(value string) bool { return value == "_networkx_list_start" })
			g.into.set(name, []byte("["+strings.Join(values, ", ")+"]"))
		}
	}
	clear(g.values)
	g.names = g.names[:0]
	return g.into.endRow()
}
