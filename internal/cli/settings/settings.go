// Package settings has the flags that several commands share, and lets a command's flags also come
// from the environment or a YAML file.
package settings

import (
	"fmt"
	"os"
	"reflect"
	"strings"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v4"
)

// Resolve makes each flag that the command line leaves out come from the variable named prefix
// plus the flag, as in HOPFEED_MAX_SEEDS, or else from the YAML file that the flag --config names.
// An optional argument that is a string counts as a flag. Call it from a BeforeResolve hook.
func Resolve(parse *kong.Context, prefix string) error {
	variable := func(name string) string {
		return os.Getenv(prefix + strings.ToUpper(strings.ReplaceAll(name, "-", "_")))
	}
	command := parse.Selected()
	if command == nil {
		command = parse.Model.Node
	}
	path, known := "", map[string]bool{}
	for _, flag := range command.Flags {
		if known[flag.Name] = flag.Name != "config" && flag.Name != "help" && flag.Name != "version"; flag.Name == "config" {
			if path, _ = parse.FlagValue(flag).(string); path == "" {
				path = variable(flag.Name)
			}
		}
	}
	for _, argument := range command.Positional {
		known[argument.Name] = true
	}
	file, err := read(path, known)
	if err != nil {
		return err
	}
	lookUp := func(name string) any {
		if value := variable(name); value != "" && known[name] {
			return value
		}
		return file[name]
	}
	for _, argument := range command.Positional {
		if value, ok := lookUp(argument.Name).(string); ok && argument.Target.Kind() == reflect.String {
			argument.Target.SetString(value)
		}
	}
	parse.AddResolver(kong.ResolverFunc(func(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
		return lookUp(flag.Name), nil
	}))
	return nil
}

// read returns the settings of a file, each as the text that its flag would be given.
func read(path string, known map[string]bool) (map[string]any, error) {
	if path == "" {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(document.Content) == 0 || document.Content[0].ShortTag() == "!!null" {
		return nil, nil
	}
	root := document.Content[0]
	if root.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("%s, line %d: expected lines of the form name: value", path, root.Line)
	}
	values := map[string]any{}
	for i := 0; i+1 < len(root.Content); i += 2 {
		key := root.Content[i]
		name := strings.ReplaceAll(key.Value, "_", "-")
		if !known[name] {
			return nil, fmt.Errorf("%s, line %d: unknown setting %q", path, key.Line, key.Value)
		}
		if _, repeated := values[name]; repeated {
			return nil, fmt.Errorf("%s, line %d: the setting %q is repeated", path, key.Line, key.Value)
		}
		var ok bool
		if values[name], ok = asFlag(root.Content[i+1]); !ok {
			return nil, fmt.Errorf("%s, line %d: %q takes a value or a list of values", path, key.Line, key.Value)
		}
	}
	return values, nil
}

// asFlag returns a string, or nil for a value that is empty.
func asFlag(node *yaml.Node) (value any, ok bool) {
	var entries []string
	switch {
	case node.Kind == yaml.AliasNode:
		return asFlag(node.Alias)
	case node.ShortTag() == "!!null":
	case node.Kind == yaml.ScalarNode:
		entries = []string{node.Value}
	case node.Kind == yaml.SequenceNode:
		for _, entry := range node.Content {
			if entries = append(entries, entry.Value); entry.Kind != yaml.ScalarNode {
				return nil, false
			}
		}
	default:
		return nil, false
	}
	if text := strings.Join(entries, ","); text != "" {
		return text, true
	}
	return nil, true
}
