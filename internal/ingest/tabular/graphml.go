package tabular

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
)

// graphMLKey declares an attribute.
type graphMLKey struct {
	ID      string  `xml:"id,attr"`
	For     string  `xml:"for,attr"`
	Name    string  `xml:"attr.name,attr"`
	Type    string  `xml:"attr.type,attr"`
	Default *string `xml:"default"`
}

// graphML reads the nodes or the edges of a GraphML document.
type graphML struct {
	into   *records
	wanted string // "node" or "edge"
	keys   map[string]graphMLKey
	order  []graphMLKey
	graphs int
}

// boundedReader fails once its owner has let it read more than left, so that no token grows for ever.
type boundedReader struct {
	io.Reader
	left int
}

func (b *boundedReader) Read(p []byte) (int, error) {
	if b.left < 0 {
		return 0, fmt.Errorf("an element or value is longer than %d MiB", MaxLine>>20)
	}
	n, err := b.Reader.Read(p)
	b.left -= n
	return n, explainRead(err)
}

func attribute(element xml.StartElement, name string) string {
	if i := slices.IndexFunc(element.Attr, func(a xml.Attr) bool { return a.Name.Local == name }); i >= 0 {
		return element.Attr[i].Value
	}
	return ""
}

func readGraphML(text io.Reader, into *records) error {
	g := graphML{into: into, wanted: "node", keys: map[string]graphMLKey{}}
	if into.wantsEdges("GraphML") {
		g.wanted = "edge"
	}
	bounded := &boundedReader{Reader: text}
	document := xml.NewDecoder(bounded)
	document.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	var path []string
	var key graphMLKey // of the open data element
	var value []byte
	for {
		bounded.left = MaxLine - len(value)
		token, err := document.Token()
		line, _ := document.InputPos()
		if into.line = int64(line); errors.Is(err, io.EOF) {
			return nil
		}
		inWanted := len(path) > 2 && path[2] == g.wanted
		switch token := token.(type) {
		case xml.StartElement:
			switch name := token.Name.Local; {
			case len(path) == maxNesting:
				err = errNesting
			case len(path) == 1 && name == "key":
				var declared graphMLKey
				err = document.DecodeElement(&declared, &token)
				g.keys[declared.ID], g.order = declared, append(g.order, declared)
			case len(path) == 3 && name == "data":
				key, value, path = cmp.Or(g.keys[attribute(token, "key")], graphMLKey{ID: attribute(token, "key")}), nil, append(path, name)
			default:
				err, path = g.start(token, len(path)), append(path, name)
			}
		case xml.CharData:
			if inWanted && len(path) >= 4 && path[3] == "data" { // yEd's labels lie deeper
				value = append(value, token...)
			}
		case xml.EndElement:
			if inWanted && len(path) == 4 && path[3] == "data" {
				g.set(key, value)
			} else if inWanted && len(path) == 3 {
				err = into.endRow()
			}
			path = path[:len(path)-1]
		}
		if err != nil {
			return err
		}
	}
}

func (g *graphML) set(key graphMLKey, value []byte) {
	if key.Type == "boolean" && (string(value) == "0" || string(value) == "1") {
		value = strconv.AppendBool(nil, value[0] == '1')
	}
	g.into.setOwn(cmp.Or(key.Name, key.ID), bytes.TrimSpace(value))
}

func (g *graphML) start(element xml.StartElement, depth int) error {
	switch name, into := element.Name.Local, g.into; {
	case name == "graph" && depth <= 3:
		if g.graphs++; g.graphs > 1 {
			return errors.New("the file has several graphs, or one within a node; save each in a file of its own")
		}
		into.Undirected = attribute(element, "edgedefault") == "undirected"
	case depth != 2:
	case name == "hyperedge":
		return errors.New("hyperedges cannot be imported; make each a node")
	case name == g.wanted:
		if name == "node" {
			into.set("id", []byte(attribute(element, "id")))
		} else if directed := attribute(element, "directed"); directed != "" && (directed == "true" || directed == "1") == into.Undirected {
			return errors.New("some edges are directed and some are not; save the graph as directed")
		} else {
			into.set("source", []byte(attribute(element, "source")))
			into.set("target", []byte(attribute(element, "target")))
			if id := attribute(element, "id"); id != "" {
				into.set("id", []byte(id))
			}
		}
		for _, key := range g.order {
			if key.Default != nil && (key.For == name || key.For == "all" || key.For == "") {
				g.set(key, []byte(*key.Default))
			}
		}
	}
	return nil
}
