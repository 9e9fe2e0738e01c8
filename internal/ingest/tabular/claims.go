package tabular

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Claims is what a file says of its graph.
type Claims struct {
	// Sizes is the shape of an adjacency matrix: the number of sources and of destinations.
	Sizes []int64
	// Counting says how the ids relate to the rows of arrays.
	Counting Counting
	// Undirected is set if the format defines that each edge is listed once and goes both ways, and
	// SaysUndirected if only a remark suggests it.
	Undirected, SaysUndirected bool
	Bipartite                  bool
	// ListsNodes is set if the file also has the nodes, which the role NodeList reads.
	ListsNodes bool

	entries *int64 // the number of rows that it must have
}

// Counting is how a format numbers its nodes.
type Counting int

// The ways of counting.
const (
	AnyIDs       Counting = iota
	IDsFromOne            // the ids are names, and the node called 1 has an array's first row
	IndexFromOne          // the ids are a matrix's rows, counted from 1
)

func words(r row) []string { return strings.Fields(strings.ToLower(strings.Join(r.cells, " "))) }

// matrixMarketStart also takes the single % that many files of the Network Repository have.
var matrixMarketStart = regexp.MustCompile(`(?i)^%%?matrixmarket`)

func isMatrixMarket(rows []row) bool {
	return len(rows) > 0 && matrixMarketStart.MatchString(rows[0].cells[0])
}

func (h *head) isMatrixMarket() bool { return isMatrixMarket(h.rows(spaces, 1)) }

// tuName ends the name of the edge list in a folder of the TU collection.
var tuName = regexp.MustCompile(`_A\.txt(\.\w+)?$`)

// readClaims takes what a file's name and first comments say. It returns the names that the
// format's columns have by position.
func (t *Table) readClaims(rows []row) (names []string, err error) {
	if isMatrixMarket(rows) {
		return t.readMatrixMarket(rows)
	}
	if tuName.MatchString(t.first.name) && t.text.separator == ',' && t.text.header == nil {
		if t.Counting = IDsFromOne; len(t.shards) > 0 && !tuName.MatchString(t.shards[0].name) {
			return nil, errors.New("this is a folder of the TU collection; give it after the new data set's name, without --edges")
		}
	}
	for i := 0; i < len(rows) && rows[i].marked(); i++ {
		said := words(rows[i])
		t.SaysUndirected = t.SaysUndirected || slices.Contains(said, "undirected") || slices.Contains(said, "symmetric")
		if i == 0 && len(said) > 1 && said[0] == "%" && slices.Contains([]string{"sym", "asym", "bip"}, said[1]) { // KONECT
			t.Counting, t.Undirected, t.Bipartite = IDsFromOne, said[1] == "sym", said[1] == "bip"
			names = []string{"src", "dst", "weight", "time"}
		}
	}
	return names, nil
}

func (t *Table) readMatrixMarket(rows []row) (names []string, err error) {
	const convert = "convert it with this Python:\n  import numpy, scipy.io, scipy.sparse; m = scipy.io.mmread(%+q); "
	banner := words(rows[0])
	switch {
	case len(banner) < 5 || banner[1] != "matrix":
		return nil, errors.New("its first line is not that of a Matrix Market matrix")
	case t.role != EdgeList || banner[2] != "coordinate":
		return nil, fmt.Errorf("Matrix Market is read only as --edges, in coordinate form; "+convert+ //nolint:staticcheck // a name
			"numpy.save('out.npy', m.toarray() if scipy.sparse.issparse(m) else m)", t.first.name)
	case banner[4] != "general" && banner[4] != "symmetric":
		return nil, fmt.Errorf("the matrix is %s, so an edge and its reverse differ in value; "+convert+"scipy.sparse.save_npz('out.npz', m)", banner[4], t.first.name)
	case len(t.shards) > 0:
		return nil, errors.New("a Matrix Market file cannot be one of several shards")
	}
	var size []int64
	if at := slices.IndexFunc(rows, func(r row) bool { return !r.marked() && !r.blank() }); at >= 0 {
		for _, word := range words(rows[at]) {
			n, err := strconv.ParseUint(word, 10, 63)
			if size = append(size, int64(n)); err != nil {
				size = nil
				break
			}
		}
	}
	if len(size) != 3 {
		return nil, errors.New("the line after the comments must give the numbers of rows, columns and entries; if it is an edge, give --skip-rows 1")
	}
	t.Sizes, t.entries, t.Counting, t.Undirected = size[:2], &size[2], IndexFromOne, banner[4] == "symmetric"
	t.note("a Matrix Market matrix of shape %v", t.Sizes)
	return []string{"src", "dst", "weight", "imaginary"}, nil
}

// checkCounts compares a loaded table with what it said of itself.
func (t *Table) checkCounts() error {
	if t.entries != nil && *t.entries != t.Rows && !t.Partial {
		return fmt.Errorf("%s declares %d entries and has %d; it may be truncated", t.Name, *t.entries, t.Rows)
	}
	if t.role == EdgeList && t.text != nil && t.text.separator == spaces && t.text.header == nil && t.Counting == AnyIDs && t.Rows > 3 &&
		len(t.Keys[1].samples) > 0 && t.Keys[1].samples[0] == strconv.FormatInt(t.Rows-1, 10) && t.text.head.line == 1 {
		t.warn("its first line is read as an edge; if it counts the nodes and edges, give --skip-rows 1")
	}
	return nil
}
