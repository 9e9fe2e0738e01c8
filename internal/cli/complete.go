package cli

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"
)

// Completion is the command that prints a shell's set-up. The shell then runs the program itself
// with the line so far in COMP_LINE, so the completions never lag behind the flags.
type Completion struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

// Help shows how to use the output.
func (*Completion) Help() string {
	return "Add this to your shell's start-up file:\n\n  eval \"$(hopfeed completion bash)\""
}

// Run prints the set-up for hopfeed and sampler-bench.
func (c *Completion) Run() error {
	if c.Shell == "zsh" {
		fmt.Println("(( $+functions[compdef] )) || { autoload -U compinit && compinit; };")
		fmt.Println("autoload -U bashcompinit && bashcompinit;")
	}
	for _, program := range []string{"hopfeed", "sampler-bench"} {
		if c.Shell == "fish" {
			fmt.Printf("complete -c %[1]s -a '(env COMP_LINE=(commandline -cp) %[1]s)';\n", program)
		} else {
			fmt.Printf("complete -o default -C %[1]s %[1]s;\n", program)
		}
	}
	return nil
}

func lineToComplete() (line string, completing bool) {
	runes := []rune(os.Getenv("COMP_LINE"))
	if cursor, err := strconv.Atoi(os.Getenv("COMP_POINT")); err == nil && cursor >= 0 && cursor < len(runes) {
		runes = runes[:cursor]
	}
	return string(runes), len(runes) > 0
}

// completions returns the commands, flags or choices that could end the line. With none, the
// shell offers files.
func completions(command *kong.Node, line string) []string {
	words := strings.Fields(line + "\x00") // the mark makes a last word of the cursor alone
	partial, previous := strings.TrimSuffix(words[len(words)-1], "\x00"), words[max(0, len(words)-2)]
	for _, word := range words[min(1, len(words)-1) : len(words)-1] {
		if i := slices.IndexFunc(command.Children, func(child *kong.Node) bool { return child.Name == word }); i >= 0 {
			command = command.Children[i]
		}
	}
	var candidates []string
	for _, child := range command.Children {
		candidates = append(candidates, child.Name)
	}
	for _, argument := range command.Positional {
		candidates = append(candidates, choices(argument)...)
	}
	for _, flag := range slices.Concat(command.AllFlags(true)...) {
		if previous == "--"+flag.Name && !flag.IsBool() {
			candidates = choices(flag.Value)
			break
		}
		if strings.HasPrefix(partial, "-") && !slices.Contains(candidates, "--"+flag.Name) {
			candidates = append(candidates, "--"+flag.Name)
		}
	}
	return slices.DeleteFunc(candidates, func(word string) bool { return !strings.HasPrefix(word, partial) })
}

func choices(value *kong.Value) []string {
	return slices.DeleteFunc(value.EnumSlice(), func(choice string) bool { return choice == "" })
}
