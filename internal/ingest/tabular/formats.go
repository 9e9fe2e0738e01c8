package tabular

import (
	"fmt"
	"regexp"
	"strings"
)

// foreignFormats are kinds of text that hold a graph, or data, and would be misread as a table.
var foreignFormats = []struct {
	start *regexp.Regexp
	what  string
}{
	{regexp.MustCompile(`(?s)^\s*<(\?xml.*<)?gexf`), "GEXF; save it as GraphML"},
	{regexp.MustCompile(`(?i)^\s*<(\?xml|!doctype|html|rdf:)`), "XML or a web page"},
	{regexp.MustCompile(`(?i)^(%.*\n|\s)*\*(vertices|network)\s`), "a Pajek network; save it as GraphML"},
	{regexp.MustCompile(`(?i)^(//.*\n|\s)*(strict\s+)?(di)?graph(\s+("[^"]*"|\w+))?\s*\{`), "Graphviz's DOT; save it as GraphML"},
	{regexp.MustCompile(`^(c( .*)?\r?\n)*p \w+ \d+ \d+\s`), "a DIMACS graph; keep its lines that start with a or e, and give --src 2 --dst 3"},
	{regexp.MustCompile(`(?i)^\s*dl[\s,]+n\w?\s*=`), "UCINET's DL; save it as GraphML"},
	{regexp.MustCompile(`(?i)^\s*(nodedef>|\(tlp |leda\.graph)`), "a graph in GDF, TLP or LEDA; save it as GraphML"},
	{regexp.MustCompile(`(?i)^(#.*\n|\s)*(@prefix|@base|prefix \w*:) `), "RDF in Turtle; save it as N-Triples"},
	{regexp.MustCompile(`(?i)^(%.*\n|\s)*@relation\s`), "Weka's ARFF; save it as CSV"},
	{regexp.MustCompile(`^(#.*\n)*\S+( \d+:[-+.\deE]+){3}`), "in LIBSVM's format; load it with scikit-learn, and save it with scipy.sparse.save_npz"},
	{regexp.MustCompile(`(?i)^(--.*\n|\s)*(create table|insert into|begin transaction|pragma \w+=|set statement_timeout)`), "SQL; load it into a database, and import that"},
	{regexp.MustCompile(`^version https://git-lfs`), "a pointer of Git LFS, not the data; run git lfs pull"},
	{regexp.MustCompile(`^\s*(\[\s*[\[{]|\{\s*\n|\{.*"(nodes|links|edges)"\s*:\s*[\[{])`), "one JSON document; save it as JSON Lines, with an object for each row, or as GraphML"},
	{regexp.MustCompile(`^\s*(\[?\(|\[)\s*(-?\d+|'[^']*'|"[^"]*")\s*,\s*(-?\d+|'[^']*'|"[^"]*")\s*[,)\]]`), "a list of pairs in brackets; save it as CSV"},
}

var (
	graphMLStart   = regexp.MustCompile(`(?s)^\s*(<\?xml.*)?<(\w+:)?graphml[\s>]`)
	gmlStart       = regexp.MustCompile(`^(#.*\n|\s|(Creator|Version|comment)\s.*\n)*graph\s*\[`)
	jsonLinesStart = regexp.MustCompile(`^((#|//|\x60{3}).*\n|\s)*\{\s*"`)
	edgeListStart  = regexp.MustCompile(`^(#.*\n|\s)*[^\s{]+[ ,\t][^\s{]+[ ,\t]\{('.*)?\}[ \t\r]*(\n|$)`)
	// These two have no mark but their names.
	adjacencyName = regexp.MustCompile(`(?i)\.adjlist(\.\w+)?$`)
	metisName     = regexp.MustCompile(`(?i)\.(metis|graph)(\.(gz|bz2|zst))?$`)
)

// recordFormat returns the reader of a text that is no table with separators, or nil if it is one.
func (t *Table) recordFormat(h *head) (recordReader, error) {
	start := h.data[:min(len(h.data), 16<<10)]
	switch {
	case t.hints.EdgeLayout == "matrix" && t.role == EdgeList:
		return readMatrix, nil
	case t.hints.Separator != "" && t.hints.Header != "":
		return nil, nil
	case graphMLStart.Match(start):
		return readGraphML, nil
	case gmlStart.Match(start):
		return readGML, nil
	case adjacencyName.MatchString(h.name) && len(start) > 0:
		return readAdjacencyList, nil
	case metisName.MatchString(h.name) && isRagged(h.rows(spaces, 100)):
		return nil, fmt.Errorf("%s is no edge list, but seems to have a line of neighbours for each node, as METIS writes; convert it to pairs", h.name)
	}
	for _, format := range foreignFormats {
		if format.start.Match(start) && (t.role == EdgeList || !strings.HasPrefix(format.what, "a list")) {
			return nil, fmt.Errorf("%s is %s", h.name, format.what)
		}
	}
	switch {
	case jsonLinesStart.Match(start):
		return readJSONLines, nil
	case edgeListStart.Match(start):
		return readEdgeList, nil
	}
	return nil, nil
}

func isRagged(rows []row) bool {
	_, agreeing := usualWidth(rows)
	return agreeing < count(rows, func(r row) bool { return !r.marked() && !r.blank() })
}
