package server

import (
	_ "embed"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"go.yaml.in/yaml/v4"

	"example.com/hopfeed/internal/net/wire"
)

var (
	//go:embed openapi/routes.yaml
	openAPIRoutes []byte
	//go:embed openapi/sampling.yaml
	samplingSchemas []byte
	//go:embed openapi/tables.yaml
	tableSchemas []byte
)

var openAPIJSON = sync.OnceValues(func() ([]byte, error) {
	var document, schemas map[string]any
	err := errors.Join(yaml.Unmarshal(openAPIRoutes, &document), yaml.Unmarshal(slices.Concat(samplingSchemas, tableSchemas), &schemas))
	if err != nil {
		return nil, err
	}
	document["components"].(map[string]any)["schemas"] = schemas
	return json.Marshal(document)
})

func (c *call) openAPI() error {
	document, err := openAPIJSON()
	if err != nil {
		return err
	}
	return c.replyBytes(wire.JSON.ContentType(), document)
}
