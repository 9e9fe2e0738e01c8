package server

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"example.com/hopfeed/internal/net/openapi"
)

func TestOpenAPIDescribesEveryRouteAndNoOther(t *testing.T) {
	text, err := openapi.JSON()
	if err != nil {
		t.Fatal(err)
	}
	var document struct {
		Paths map[string]map[string]json.RawMessage
	}
	if err := json.Unmarshal(text, &document); err != nil {
		t.Fatal(err)
	}
	described := map[string]bool{}
	for path, methods := range document.Paths {
		for method := range methods {
			if method != "parameters" {
				described[strings.ToUpper(method)+" "+path] = true
			}
		}
	}
	for _, r := range routes {
		name := r.method + " " + strings.ReplaceAll(r.path, "...}", "}")
		if !described[name] {
			t.Errorf("openapi/routes.yaml lacks %s", name)
		}
		delete(described, name)
	}
	if len(described) > 0 {
		t.Errorf("openapi/routes.yaml has routes that the server lacks: %q", slices.Sorted(maps.Keys(described)))
	}
}
