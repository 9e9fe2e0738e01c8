package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Some installations of Go keep its LICENSE elsewhere, and that of golang.org/x/sys is the same text.
const preface = `hopfeed's programs contain the software named below. They also contain Go's runtime and standard
library, whose copyright and licence are those given for golang.org/x/sys.
`

var legalName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)(\.txt|\.md)?$`)

// dependencyLicences returns the licences and notices of the modules that are linked into packages.
func dependencyLicences(target platform, packages []string) ([]byte, error) {
	const format = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}\t{{$.Dir}}{{end}}{{end}}"
	listed, err := target.goTool(slices.Concat([]string{"list", "-deps", "-f", format}, packages))
	if err != nil {
		return nil, err
	}
	paths := map[string]string{} // by heading
	for line := range strings.Lines(listed) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		module, root, dir := fields[0], fields[1], fields[2]
		names, err := legalFiles(root, dir)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", module, err)
		}
		for _, name := range names {
			paths[module+", "+filepath.ToSlash(strings.TrimPrefix(name, root))[1:]] = name
		}
	}
	all := []byte(preface)
	for _, heading := range slices.Sorted(maps.Keys(paths)) {
		text, err := os.ReadFile(paths[heading])
		if err != nil {
			return nil, err
		}
		all = fmt.Appendf(all, "\n==== %s ====\n\n%s\n", heading, strings.TrimRight(string(text), "\r\n"))
	}
	return all, nil
}

// legalFiles looks from a package's folder up to its module's, since borrowed code has terms of its own.
func legalFiles(root, dir string) (found []string, err error) {
	for ; len(dir) >= len(root); dir = filepath.Dir(dir) {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if !entry.IsDir() && legalName.MatchString(entry.Name()) {
				found = append(found, filepath.Join(dir, entry.Name()))
			}
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("no licence in %s", root)
	}
	return found, nil
}
