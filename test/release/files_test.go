// Package release uses the files of `make dist` as their users do. `make test-dist` runs it.
package release

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"debug/buildinfo"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"example.com/hopfeed/internal/cli"
	"example.com/hopfeed/test/harness"
)

var dist = flag.String("dist", "", "the absolute path of the folder that make dist wrote")

const prefix = "hopfeed-" + cli.Version + "-"

// platforms has the start of each platform's wheel tag, and what file(1) calls its programs.
var platforms = map[string]struct{ tag, format string }{
	"linux-amd64":   {"manylinux2014_x86_64", "ELF 64-bit LSB executable, x86-64, version 1 (SYSV), statically linked"},
	"linux-arm64":   {"manylinux2014_aarch64", "ELF 64-bit LSB executable, ARM aarch64, version 1 (SYSV), statically linked"},
	"darwin-amd64":  {"macosx_12_0_x86_64", "Mach-O 64-bit x86_64 executable"},
	"darwin-arm64":  {"macosx_12_0_arm64", "Mach-O 64-bit arm64 executable"},
	"windows-amd64": {"win_amd64", "(console) x86-64"},
}

func TestChecksums(t *testing.T) {
	sums := strings.Split(strings.TrimSpace(string(read(t, os.DirFS(released(t)), "SHA256SUMS"))), "\n")
	if len(sums) != 2*len(platforms) {
		t.Errorf("%d files are listed", len(sums))
	}
	for _, line := range sums {
		want, name, _ := strings.Cut(line, "  ")
		if got := fmt.Sprintf("%x", sha256.Sum256(read(t, os.DirFS(*dist), name))); got != want {
			t.Errorf("%s has the sum %s, and is listed with %s", name, got, want)
		}
	}
}

func TestContents(t *testing.T) {
	released(t)
	for platform, kind := range platforms {
		t.Run(platform, func(t *testing.T) {
			dir, suffix := unpack(t, platform), map[string]string{"windows-amd64": ".exe"}[platform]
			archive := os.DirFS(dir)
			for _, program := range []string{"hopfeed" + suffix, "sampler-bench" + suffix} {
				expect(t, run(t, dir, "file", program), kind.format)
				expectLicences(t, read(t, archive, program), archive, ".")
			}
			for _, name := range []string{"README.md", "docs/http.md", "docs/images/status.png", "configs/server.yaml"} {
				read(t, archive, name)
			}

			wheel, err := zip.OpenReader(wheelOf(t, platform))
			check(t, err)
			defer wheel.Close()
			stem := strings.TrimSuffix(prefix, "-")
			program := read(t, wheel, stem+".data/scripts/hopfeed"+suffix)
			if !bytes.Equal(program, read(t, archive, "hopfeed"+suffix)) {
				t.Error("the wheel and the archive have different programs")
			}
			expectLicences(t, program, wheel, stem+".dist-info/licenses")
			expect(t, string(read(t, wheel, stem+".dist-info/WHEEL")), "Tag: py3-none-"+kind.tag)
			read(t, wheel, "hopfeed/py.typed")
		})
	}
}

// expectLicences takes the list of modules from the program itself.
func expectLicences(t *testing.T, program []byte, files fs.FS, folder string) {
	t.Helper()
	info, err := buildinfo.Read(bytes.NewReader(program))
	check(t, err)
	if !slices.ContainsFunc(info.Deps, func(m *debug.Module) bool { return m.Path == "golang.org/x/sys" }) {
		t.Error("without golang.org/x/sys, Go's own licence is missing")
	}
	expect(t, string(read(t, files, filepath.Join(folder, "LICENSE"))), "MIT License")
	others := string(read(t, files, filepath.Join(folder, "THIRD-PARTY-LICENSES")))
	for _, module := range info.Deps {
		if !strings.Contains(others, "==== "+module.Path+" "+module.Version+", ") {
			t.Errorf("there is no licence of %s", module.Path)
		}
	}
}

func released(t *testing.T) string {
	if *dist == "" {
		t.Skip("make test-dist runs this")
	}
	return *dist
}

// unpack returns the one folder in a platform's archive.
func unpack(t *testing.T, platform string) string {
	archive, dir := filepath.Join(released(t), prefix+platform), t.TempDir()
	if strings.HasPrefix(platform, "windows") {
		run(t, dir, "python3", "-m", "zipfile", "-e", archive+".zip", ".")
	} else {
		run(t, dir, "tar", "-xzf", archive+".tar.gz")
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the archive unpacks to %v", entries)
	}
	return filepath.Join(dir, prefix+platform)
}

func wheelOf(t *testing.T, platform string) string {
	wheels, _ := filepath.Glob(filepath.Join(released(t), prefix+"py3-none-"+platforms[platform].tag+"*.whl"))
	if len(wheels) != 1 {
		t.Fatalf("the wheels for %s are %q", platform, wheels)
	}
	return wheels[0]
}

// run returns the standard output of a command that must succeed.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*harness.Patience)
	defer cancel()
	var complaints strings.Builder
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Stderr = dir, &complaints
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", command, err, output, &complaints)
	}
	return string(output)
}

func read(t *testing.T, files fs.FS, name string) []byte {
	t.Helper()
	content, err := fs.ReadFile(files, name)
	check(t, err)
	return content
}

func expect(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("there is no %q in %q", want, text)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
