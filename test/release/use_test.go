package release

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"example.com/hopfeed/internal/cli"
	"example.com/hopfeed/test/harness"
)

const thisPlatform = runtime.GOOS + "-" + runtime.GOARCH

// mainJob uses only the programs in bin. It returns a data set, and the URL at which it is served.
func mainJob(t *testing.T, bin string) (data, url string) {
	dir, hopfeed, bench := t.TempDir(), filepath.Join(bin, "hopfeed"), filepath.Join(bin, "sampler-bench")
	expect(t, run(t, dir, hopfeed, "--version"), "hopfeed "+cli.Version+"\n")
	expect(t, run(t, dir, bench, "--version"), "sampler-bench "+cli.Version+"\n")
	run(t, dir, hopfeed, "generate", "made", "--nodes=20000", "--classes=8")
	run(t, dir, hopfeed, "export", "made", "files")
	run(t, dir, hopfeed, "import", "graph", "files")

	data, address := filepath.Join(dir, "graph"), harness.FreeAddress(t)
	server := &harness.Server{Process: harness.NewProcess(t, hopfeed, "serve", data, "--listen", address), URL: "http://" + address}
	server.Start()
	server.WaitReady()
	const request = `{"seeds":[8,3],"fanouts":[10,5],"features":["feat"]}`
	expect(t, run(t, dir, "curl", "--fail", "--noproxy", "*", "-d", request, server.URL+"/sample"), `"blocks"`, `"feat"`)
	for _, place := range []string{data, server.URL} {
		expect(t, run(t, dir, bench, place, "--fanouts=10,5", "--features=feat", "--batches=5"), "batches/s")
	}
	return data, server.URL
}

func TestArchiveRunsTheMainJob(t *testing.T) { mainJob(t, unpack(t, thisPlatform)) }

// Each shell gets a terminal from util-linux's script, and its keys from a pipe.
func TestTabCompletes(t *testing.T) {
	t.Setenv("PATH", unpack(t, thisPlatform)+":"+os.Getenv("PATH"))
	t.Setenv("TERM", "xterm")
	for shell, start := range map[string]string{"bash": "bash --norc", "zsh": "zsh -f", "fish": "fish --no-config"} {
		t.Run(shell, func(t *testing.T) {
			if _, err := exec.LookPath(shell); err != nil {
				t.Skip(shell, "is not installed")
			}
			dir := t.TempDir()
			t.Setenv("HOME", dir)
			keys := `eval "$(hopfeed completion ` + shell + `)"` + "\n" +
				"hopfeed gen\t folder --nod\t 123\n" +
				"hopfeed inf\t fol\t --js\t >info\n" +
				"sampler-bench --vers\t >version\n" +
				"exit\n"
			screen := run(t, dir, "sh", "-c", `printf %s "$1" | timeout "$3" script -qc "$2" /dev/null`,
				"sh", keys, start, fmt.Sprint(int(harness.Patience/time.Second)))
			defer func() {
				if t.Failed() {
					t.Logf("the screen shows %q", screen)
				}
			}()
			expect(t, string(read(t, os.DirFS(dir), "info")), `"nodes": 123`)
			expect(t, string(read(t, os.DirFS(dir), "version")), cli.Version)
		})
	}
}

func TestWheelRunsTheReadme(t *testing.T) {
	wheel, dir := wheelOf(t, thisPlatform), t.TempDir()
	example := regexp.MustCompile("(?s)```python\n(.*?)```").FindSubmatch(read(t, os.DirFS(harness.Root(t)), "README.md"))
	if example == nil {
		t.Fatal("the README has no Python")
	}
	run(t, dir, "python3", "-m", "venv", "venv")
	run(t, dir, "venv/bin/pip", "install", wheel)
	output := run(t, dir, "env", "-i", "venv/bin/python", "-c", string(example[1]))
	if batches := strings.Count("\n"+output, "\n1024 ("); batches != 4 {
		t.Errorf("the example prints %q", output)
	}
	expect(t, run(t, dir, "venv/bin/hopfeed", "--version"), cli.Version)
}

func TestModuleOutsideTrains(t *testing.T) {
	released(t)
	// The ending .git spares the go command from asking a web server what the path is.
	const module, repository = "example.com/hopfeed", "example.com/hopfeed.git"
	root, dir, bin := harness.Root(t), t.TempDir(), t.TempDir()
	gitConfig := filepath.Join(t.TempDir(), "gitconfig")
	check(t, os.WriteFile(gitConfig, fmt.Appendf(nil, `[url "file://%s"]
insteadOf = https://%s
[protocol]
allow = never
[protocol "file"]
allow = always
`, root, module), 0o644))
	t.Setenv("GIT_CONFIG_GLOBAL", gitConfig)
	t.Setenv("GOPRIVATE", repository)
	t.Setenv("GOPROXY", strings.TrimSuffix(strings.TrimSpace(run(t, dir, "go", "env", "GOPROXY")), ",direct"))
	t.Setenv("GOBIN", bin)
	t.Setenv("CGO_ENABLED", "0") // with -trimpath, this reuses what make dist compiled

	check(t, os.CopyFS(dir, os.DirFS("trainer")))
	commit := strings.TrimSpace(run(t, root, "git", "rev-parse", "HEAD"))
	run(t, dir, "go", "mod", "init", "outside/trainer")
	run(t, dir, "go", "mod", "edit", "-replace", module+"="+repository+"@"+commit,
		"-tool", module+"/cmd/hopfeed", "-tool", module+"/cmd/sampler-bench")
	run(t, dir, "go", "mod", "tidy")
	run(t, dir, "go", "install", "-trimpath", "-ldflags=-w", ".", "tool")
	expect(t, run(t, bin, "go", "version", "-m", "trainer"), "=>\t"+repository)

	data, url := mainJob(t, bin)
	output := run(t, bin, "./trainer", data)
	t.Log(output)
	var accuracy float64
	_, last, _ := strings.Cut(output, "epoch 2: ")
	if _, err := fmt.Sscanf(last, "accuracy %f", &accuracy); err != nil || accuracy < 0.5 {
		t.Errorf("of 8 classes, a share of %v is guessed right (%v)", accuracy, err)
	}
	if served := run(t, bin, "./trainer", url); served != output {
		t.Errorf("over HTTP it prints %q", served)
	}
}
