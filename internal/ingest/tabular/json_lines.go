package tabular

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
)

// readJSONLines reads an object from each line. One within it gives names such as "user.age".
func readJSONLines(text io.Reader, into *records) error {
	into.Notes[0] = strings.Replace(into.Notes[0], string(textFormat), "JSON Lines", 1)
	return into.eachLine(text, func(line []byte) error {
		if err := checkUTF8(line); err != nil {
			return err
		} else if line[0] != '{' || !json.Valid(line) {
			return fmt.Errorf("%.60q is not one JSON object", line)
		}
		return cmp.Or(setJSON(into, "", line, 0), into.endRow())
	})
}

// setJSON takes the members of a valid object, in their order.
func setJSON(into *records, prefix string, object []byte, depth int) (err error) {
	if depth == maxNesting {
		return errNesting
	}
	members := json.NewDecoder(bytes.NewReader(object))
	_, _ = members.Token()
	for members.More() && err == nil {
		key, _ := members.Token()
		var value json.RawMessage
		_ = members.Decode(&value)
		switch name := prefix + key.(string); value[0] {
		case '{':
			err = setJSON(into, name+".", value, depth+1)
		case '"':
			var text string
			err = json.Unmarshal(value, &text)
			into.set(name, []byte(text))
		case 'n':
			into.set(name, nil)
		default:
			into.set(name, value)
		}
	}
	return err
}
