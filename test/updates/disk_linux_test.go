package updates

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAFullDiskRefusesAnUpdateWhole(t *testing.T) {
	t.Parallel()
	s := serveAlone(t, importRing(t, "", 1))
	expect(t, s, "POST /update", addForty, 200)
	var old unix.Rlimit
	must(t, unix.Prlimit(s.PID(), unix.RLIMIT_FSIZE, nil, &old))
	must(t, unix.Prlimit(s.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 8 << 10, Max: old.Max}, nil))
	ones := "[" + strings.Repeat("3,", 999) + "3]"
	large := `{"edges": {"src": ` + ones + `, "dst": ` + ones + `, "data": {"w": ` + ones + `}}, "client": "c", "seq": 2}`
	expect(t, s, "POST /update", large, 507, "disk_full")
	must(t, unix.Prlimit(s.PID(), unix.RLIMIT_FSIZE, &old, nil))
	expect(t, s, "POST /update", removeTwo, 200, `{"version":2}`)
	expectHistory(t, s)
	s.Kill()
	s.Start()
	s.WaitReady()
	expect(t, s, "POST /update", large, 200, `{"version":3,"first_edge_id":17}`)
}
