package sage

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
)

// Save writes the model as JSON. The file appears whole or not at all.
func (m *Model) Save(path string) error {
	text, err := json.Marshal(m)
	if err != nil {
		return fmt.Errorf("save %s: %w", path, err)
	}
	if err := os.WriteFile(path+".partial", text, 0o644); err != nil {
		return err
	}
	return os.Rename(path+".partial", path)
}

// Load reads what Save wrote.
func Load(path string) (*Model, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	m := new(Model)
	if err := json.Unmarshal(text, m); err != nil {
		return nil, fmt.Errorf("%s is not a model: %w", path, err)
	}
	size := 0
	for i := range m.Depth() {
		size += m.layerSize(i)
	}
	if m.Depth() < 1 || slices.Min(m.Widths) < 1 || size != len(m.Params) {
		return nil, fmt.Errorf("%s is not a model: widths %v do not go with %d parameters", path, m.Widths, len(m.Params))
	}
	return m, nil
}
