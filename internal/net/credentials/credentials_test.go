package credentials

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAClientTakesTheFirstVariableThatIsSet(t *testing.T) {
	file := filepath.Join(t.TempDir(), "tokens")
	if err := os.WriteFile(file, []byte("\ufeff# ours\r\nread-only weak\r\nread-write strong\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("HOPFEED_TOKEN", "")
	t.Setenv("HOPFEED_TOKEN_FILE", "")
	for _, step := range []struct{ variable, value, want string }{
		{"HOPFEED_READ_TOKEN", "reader", "reader"},
		{"HOPFEED_TOKEN_FILE", file, "strong"},
		{"HOPFEED_TOKEN", "writer", "writer"},
	} {
		t.Setenv(step.variable, step.value)
		if got, _, err := OfClient("", nil); got != step.want || err != nil {
			t.Errorf("with %s too: got %q, %v; want %q", step.variable, got, err, step.want)
		}
	}
}
