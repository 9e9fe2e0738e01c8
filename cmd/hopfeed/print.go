package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"example.com/hopfeed/internal/net/wire"
)

func printJSON(value any) error {
	out := json.NewEncoder(os.Stdout)
	out.SetIndent("", "  ")
	return out.Encode(value)
}

// printMessage prints a value as a server would send it.
func printMessage(message any) error {
	_, err := fmt.Printf("%s\n", strings.TrimSpace(string(wire.Marshal(wire.JSON, message))))
	return err
}
