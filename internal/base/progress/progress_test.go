package progress

import (
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestOnlyLongWorkShows(t *testing.T) {
	for terminal, want := range map[bool]string{false: `^work: 25%, 3h0m\d+s left\n$`, true: `(?s)\rwork +25% .*\r\x1b\[K$`} {
		var out strings.Builder
		task := (&Reporter{out: &out, terminal: terminal, delay: time.Hour}).Start("work", 8)
		if task.Add(1); out.Len() > 0 {
			t.Errorf("showed %q at once", &out)
		}
		task.started = task.started.Add(-time.Hour)
		task.Add(1)
		if task.End(); !regexp.MustCompile(want).MatchString(out.String()) {
			t.Errorf("showed %q", &out)
		}
	}
}
