// Package files_test runs the commands that read and write files, through the real binary.
package files_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"example.com/hopfeed/test/harness"
)

func TestScripts(t *testing.T) {
	binary := harness.Binary(t, "cmd/hopfeed")
	testscript.Run(t, testscript.Params{
		Dir:      "testdata",
		Deadline: time.Now().Add(3 * time.Minute),
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOPFEED", binary)
			env.Setenv("ROOT", harness.Root(t))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"hopfeed": func(ts *testscript.TestScript, fails bool, args []string) {
				if err := ts.Exec(binary, args...); (err != nil) != fails {
					ts.Fatalf("the command ended with %v", err)
				}
			},
			// chain FILE N writes N edges.
			"chain": func(ts *testscript.TestScript, _ bool, args []string) {
				var edges int
				_, err := fmt.Sscan(args[1], &edges)
				ts.Check(err)
				var text []byte
				for i := range edges {
					text = fmt.Appendf(text, "%d,%d\n", i, i+1)
				}
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), text, 0o666))
			},
			"await": func(ts *testscript.TestScript, _ bool, args []string) {
				for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
					if found, _ := filepath.Glob(ts.MkAbs(args[0])); len(found) > 0 {
						return
					}
				}
				ts.Fatalf("%s never appeared", args[0])
			},
		},
	})
}
