package project

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/hopfeed/internal/cli"
	"example.com/hopfeed/test/harness"
)

// filesOf returns the text of the project's files with an extension, by path.
func filesOf(t *testing.T, extension string) map[string]string {
	t.Helper()
	root, files := harness.Root(t), map[string]string{}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == root {
			return err
		}
		if entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "dist" || entry.Name() == "testdata" || entry.Name() == "node_modules") {
			return filepath.SkipDir
		}
		if filepath.Ext(path) == extension {
			text, err := os.ReadFile(path)
			files[path] = string(text)
			return err
		}
		return nil
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d %s files: %v", len(files), extension, err)
	}
	return files
}

func squeezed(text string) string { return strings.Join(strings.Fields(text), " ") }

var goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")

// A whole program in the docs must build in a module outside this one. Any other Go code there
// must be an excerpt of a file that builds.
func TestGoCodeInTheDocsCompiles(t *testing.T) {
	var code strings.Builder
	for _, text := range filesOf(t, ".go") {
		code.WriteString(squeezed(text))
	}
	outside, programs := t.TempDir(), 0
	write := func(name, text string) {
		path := filepath.Join(outside, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for path, page := range filesOf(t, ".md") {
		for _, block := range goBlock.FindAllStringSubmatch(page, -1) {
			if strings.HasPrefix(block[1], "package ") {
				programs++
				write(fmt.Sprintf("%s%d/main.go", strings.TrimSuffix(filepath.Base(path), ".md"), programs), block[1])
			} else if !strings.Contains(code.String(), squeezed(block[1])) {
				t.Errorf("%s has Go code that no file has:\n%s", path, block[1])
			}
		}
	}
	write("go.mod", "module docs\ngo 1.26.0\n")
	write("go.work", fmt.Sprintf("go 1.26.0\nuse .\nuse %q\n", harness.Root(t)))
	if programs == 0 {
		t.Fatal("the docs have no whole program")
	}
	goTool(t, outside, "vet", "./...")
}

var (
	link    = regexp.MustCompile(`\]\(([^):#]*)(#[^)]*)?\)`)
	fenced  = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notSlug = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	pages := filesOf(t, ".md")
	for path, page := range pages {
		for _, match := range link.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
			target := path
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			_, err := os.Stat(target)
			found := err == nil && match[2] == ""
			for _, title := range heading.FindAllStringSubmatch(pages[target], -1) {
				found = found || "#"+strings.ReplaceAll(notSlug.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == match[2]
			}
			if !found {
				t.Errorf("%s links to %s%s, which is not there", path, match[1], match[2])
			}
		}
	}
}

func TestThePythonPackageHasTheProgramsVersion(t *testing.T) {
	project, err := os.ReadFile(filepath.Join(harness.Root(t), "python", "pyproject.toml"))
	if err != nil || !strings.Contains(string(project), fmt.Sprintf("\nversion = %q\n", cli.Version)) {
		t.Errorf("python/pyproject.toml does not have version %s: %v", cli.Version, err)
	}
	if got := harness.Hopfeed(t, "--version"); strings.TrimSpace(got) != "hopfeed "+cli.Version {
		t.Errorf("--version prints %q", got)
	}
}
