package tabular

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strconv"
)

// pythonNumber matches text in quotes, or else a number that Python writes and JSON lacks.
var pythonNumber = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)

var quotedNumber = regexp.MustCompile(`"(NaN|-?Infinity)"`)

// readJSONLines reads an object from each line. One within it gives names such as "user.age".
func readJSONLines(text io.Reader, into *records) error {
	into.noteFormat("JSON Lines")
	return into.eachLine(text, func(line []byte) error {
		if err := checkUTF8(line); err != nil || bytes.HasPrefix(line, []byte("//")) || bytes.HasPrefix(line, []byte("```")) {
			return err
		}
		valid := json.Valid(line)
		if !valid {
			line = pythonNumber.ReplaceAllFunc(line, func(found []byte) []byte {
				if found[0] == '"' {
					return found
				}
				return strconv.AppendQuote(nil, string(found))
			})
		}
		if line[0] != '{' || !valid && !json.Valid(line) {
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
		case '[':
			into.set(name, quotedNumber.ReplaceAll(value, []byte("$1")))
		default:
			into.set(name, value)
		}
	}
	return err
}
