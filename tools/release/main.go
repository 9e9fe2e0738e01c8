// Command release builds programs as they are shipped, beside the licences that must go with them.
// The archives, the wheels and the container image all use it, so a platform compiles only once.
//
//	go run ./tools/release linux/amd64 FOLDER ./cmd/...
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) < 3 || !strings.Contains(args[0], "/") {
		return errors.New("give OS/ARCH, a folder to write to, and main packages")
	}
	target, folder, packages := platform(args[0]), args[1], args[2:]
	if _, err := target.goTool(slices.Concat([]string{"build", "-trimpath", "-ldflags=-s -w", "-o", folder + "/"}, packages)); err != nil {
		return err
	}
	own, err := os.ReadFile("LICENSE")
	if err != nil {
		return err
	}
	others, err := dependencyLicences(target, packages)
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(folder, "LICENSE"), own, 0o644),
		os.WriteFile(filepath.Join(folder, "THIRD-PARTY-LICENSES"), others, 0o644))
}

// platform is GOOS/GOARCH.
type platform string

func (p platform) goTool(args []string) (string, error) {
	system, machine, _ := strings.Cut(string(p), "/")
	command := exec.Command("go", args...)
	command.Env, command.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+machine), os.Stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("go %s for %s: %w", args[0], p, err)
	}
	return string(output), nil
}
