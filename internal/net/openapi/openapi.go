// Package openapi holds the OpenAPI document of the HTTP routes. Its files describe JSON, and the
// code adds what follows from them: 64-bit integers, MessagePack and the headers.
package openapi

import (
	_ "embed"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"
)

var (
	//go:embed routes.yaml
	routes []byte
	//go:embed sampling.yaml
	samplingSchemas []byte
	//go:embed tables.yaml
	tableSchemas []byte
	//go:embed live.yaml
	liveSchemas []byte
	//go:embed msgpack.yaml
	packedSchemas []byte
)

// object is a part of the document.
type object = map[string]any

const schemaPrefix = "#/components/schemas/"

func parse(files ...[]byte) (parsed object) {
	if err := yaml.Unmarshal(slices.Concat(files...), &parsed); err != nil {
		panic(err) // the files are embedded
	}
	return parsed
}

// child returns the object under a path of keys, or nil.
func child(value any, keys ...string) object {
	found, _ := value.(object)
	for _, key := range keys {
		found, _ = found[key].(object)
	}
	return found
}

// list returns a value that may be written as a list, or as its only entry.
func list(value any) []any {
	if entries, ok := value.([]any); ok || value == nil {
		return entries
	}
	return []any{value}
}

// rewritten returns a deep copy, in which change has been applied to every object.
func rewritten(value any, change func(object)) any {
	switch value := value.(type) {
	case object:
		copied := object{}
		for key, inner := range value {
			copied[key] = rewritten(inner, change)
		}
		change(copied)
		return copied
	case []any:
		copied := make([]any, len(value))
		for i, inner := range value {
			copied[i] = rewritten(inner, change)
		}
		return copied
	default:
		return value
	}
}

// JSON returns the whole document.
var JSON = sync.OnceValues(func() ([]byte, error) {
	document, schemas := parse(routes), parse(samplingSchemas, tableSchemas, liveSchemas, packedSchemas)
	components := child(document, "components")
	components["schemas"] = schemas
	addMessagePack(child(components, "responses", "Error"), schemas)
	for _, path := range child(document, "paths") {
		for _, operation := range child(path) {
			if reply := child(operation, "responses", "200"); reply != nil {
				addMessagePack(child(operation, "requestBody"), schemas)
				addMessagePack(reply, schemas)
				reply["headers"] = references(components, "headers")
				child(operation)["parameters"] = append(list(child(operation)["parameters"]), requestHeaders(components)...)
			}
		}
	}
	return json.Marshal(rewritten(document, func(schema object) {
		if slices.Contains(list(schema["type"]), any("integer")) && schema["format"] == nil {
			schema["format"] = "int64"
		}
	}))
})

// references returns a reference to each component of a kind, by name.
func references(components object, kind string) object {
	found := object{}
	for name := range child(components, kind) {
		found[name] = object{"$ref": "#/components/" + kind + "/" + name}
	}
	return found
}

func requestHeaders(components object) (parameters []any) {
	byName := references(components, "parameters")
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		parameters = append(parameters, byName[name])
	}
	return parameters
}

// addMessagePack offers a body or a reply that has a JSON schema as MessagePack too.
func addMessagePack(message, schemas object) {
	if schema := child(message, "content", "application/json", "schema"); schema != nil {
		twin, _ := packed(schema, schemas)
		child(message, "content")["application/msgpack"] = object{"schema": twin}
	}
}

// packed returns a schema as it is in MessagePack. A named schema that leads to one in msgpack.yaml
// gets a twin too, whose name starts with Packed.
func packed(schema any, schemas object) (twin any, differs bool) {
	twin = rewritten(schema, func(part object) {
		reference, _ := part["$ref"].(string)
		name, named := strings.CutPrefix(reference, schemaPrefix)
		if named && schemas["Packed"+name] == nil {
			if inner, differs := packed(schemas[name], schemas); differs {
				schemas["Packed"+name] = inner
			}
		}
		if named && schemas["Packed"+name] != nil {
			part["$ref"], differs = schemaPrefix+"Packed"+name, true
		}
	})
	return twin, differs
}
