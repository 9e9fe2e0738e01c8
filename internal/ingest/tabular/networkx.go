package tabular

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"
)

const pythonText = `'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"`

var (
	pythonItem = regexp.MustCompile(`^(` + pythonText + `): (` + pythonText + `|\[[^\]]*\]|\([^()]*\)|[^,{}()\[\]]+(?:\([^()]*\))?)(?:, |$)`)
	// NumPy 2 writes np.float64(0.5).
	numpyNumber = regexp.MustCompile(`np\.\w+\(([^()]*)\)`)
)

func splitIDs(line []byte) [][]byte {
	return bytes.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == ',' || r == '\t' })
}

// readEdgeList reads what networkx.write_edgelist writes: two ends and a Python dictionary.
func readEdgeList(text io.Reader, into *records) error {
	into.wantsEdges("NetworkX edge list")
	if into.ListsNodes = false; into.role != EdgeList {
		return errors.New("this is an edge list")
	}
	return into.eachLine(text, func(line []byte) error {
		pair, items, _ := bytes.Cut(line, []byte("{"))
		ends := splitIDs(pair)
		items, closed := bytes.CutSuffix(items, []byte("}"))
		if len(ends) != 2 || !closed {
			return fmt.Errorf("%.60q is not two ids and a dictionary", line)
		}
		into.set("source", ends[0])
		into.set("target", ends[1])
		for len(items) > 0 {
			item := pythonItem.FindSubmatch(items)
			if item == nil {
				return fmt.Errorf("%.60q is not a name with a number, text or list", items)
			}
			into.setOwn(string(pythonValue(item[1])), pythonValue(item[2]))
			items = items[len(item[0]):]
		}
		return into.endRow()
	})
}

func pythonValue(literal []byte) (cell []byte) {
	if literal[0] != '\'' && literal[0] != '"' && bytes.Contains(literal, []byte("np.")) {
		literal = numpyNumber.ReplaceAll(literal, []byte("$1"))
	}
	switch last := len(literal) - 1; {
	case last < 1:
		return literal
	case string(literal) == "None":
		return nil
	case literal[0] == '(':
		return slices.Concat([]byte("["), bytes.TrimSuffix(literal[1:last], []byte(",")), []byte("]"))
	case literal[0] != '\'' && literal[0] != '"':
		return literal
	}
	for rest := string(literal[1 : len(literal)-1]); rest != ""; {
		letter, _, tail, err := strconv.UnquoteChar(rest, literal[0])
		if err != nil || !utf8.ValidString(rest[:len(rest)-len(tail)]) {
			return append(cell, rest...)
		}
		cell, rest = utf8.AppendRune(cell, letter), tail
	}
	return cell
}

// readAdjacencyList reads what networkx.write_adjlist writes: a node, then its neighbours. Its nodes
// come in ascending order, as those of an edge list do.
func readAdjacencyList(text io.Reader, into *records) error {
	edges, nodes := into.wantsEdges("NetworkX adjacency list"), map[string]bool{}
	err := into.eachLine(text, func(line []byte) (err error) {
		if bytes.HasSuffix(line, []byte("}")) {
			return errors.New("this is NetworkX's adjacency list of several lines; save the graph with write_edgelist")
		}
		line, _, _ = bytes.Cut(line, []byte(" #"))
		ids := splitIDs(line)
		for i := 0; i < len(ids) && err == nil; i++ {
			if !edges {
				nodes[string(ids[i])] = true
			} else if i > 0 {
				into.set("source", ids[0])
				into.set("target", ids[i])
				err = into.endRow()
			}
		}
		return err
	})
	numbers := !slices.ContainsFunc(slices.Collect(maps.Keys(nodes)), func(id string) bool { return !isAnyNumber(id) })
	for _, id := range slices.SortedFunc(maps.Keys(nodes), func(a, b string) int {
		if numbers {
			x, _ := strconv.ParseInt(a, 10, 64)
			y, _ := strconv.ParseInt(b, 10, 64)
			return cmp.Or(cmp.Compare(x, y), cmp.Compare(a, b))
		}
		return cmp.Compare(a, b)
	}) {
		into.set("id", []byte(id))
		err = cmp.Or(err, into.endRow())
	}
	return err
}
