package export

// SpecName is the file in which an exported folder describes itself.
const SpecName = "import.json"

// Spec is the contents of that file. Its paths are relative to the folder.
type Spec struct {
	Nodes []NodeSpec `json:"nodes"`
	Edges []EdgeSpec `json:"edges"`
}

// NodeSpec describes a node type.
type NodeSpec struct {
	Type    string   `json:"type,omitempty"`
	Count   *int64   `json:"count,omitempty"` // the ids are 0 to Count-1
	List    Source   `json:"list,omitzero"`
	TextIDs bool     `json:"text_ids,omitempty"`
	Columns []Source `json:"columns,omitempty"`
	Splits  []Source `json:"splits,omitempty"`
}

// EdgeSpec describes a relation.
type EdgeSpec struct {
	Type       string   `json:"type,omitempty"`
	List       Source   `json:"list"`
	Undirected bool     `json:"undirected,omitempty"`
	Reversed   bool     `json:"reversed,omitempty"` // it has a rev_ relation within one type
	Columns    []Source `json:"columns,omitempty"`
	Splits     []Source `json:"splits,omitempty"`
}

// Source is the files of one list, column or split.
type Source struct {
	Name    string   `json:"name,omitempty"`
	Files   []string `json:"files"`
	Classes []string `json:"classes,omitempty"` // the text that the column's numbers stand for
	Kind    string   `json:"kind,omitempty"`
	Stats   bool     `json:"stats,omitempty"`
	// Time and Labels have a row for each entry of a split.
	Time   *Source  `json:"time,omitempty"`
	Labels []Source `json:"labels,omitempty"`
}
