package server

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alecthomas/kong"

	"example.com/hopfeed/internal/net/wire/wiretest"
	"example.com/hopfeed/test/harness"
)

func TestDrainingFinishesRequests(t *testing.T) {
	t.Parallel()
	gate, samplers := newGate()
	s := start(t, Config{Samplers: samplers, DrainDelay: time.Second})
	defer gate.open()
	var running sync.WaitGroup
	running.Go(func() { s.expect(200, "blocks", "POST /sample", gatedRequest) })
	<-gate.entered
	running.Go(func() {
		if err := s.stop(); err != nil {
			t.Error(err)
		}
	})
	<-s.draining.Done()
	if got := s.do("GET /readyz", ""); got.status == 200 {
		t.Error("a draining server is ready")
	}
	waitFor(t, func() bool { return s.do("GET /healthz", "").status == 0 })
	gate.open()
	running.Wait()
}

func TestADamagedFileIsNeverReady(t *testing.T) {
	t.Parallel()
	dir := wiretest.Plain(1).Save(t)
	paths, _ := filepath.Glob(filepath.Join(dir, "part-0", "*"))
	data, err := os.ReadFile(paths[0])
	if err != nil {
		t.Fatal(err)
	}
	data[len(data)/2] ^= 1
	if err := os.WriteFile(paths[0], data, 0o600); err != nil {
		t.Fatal(err)
	}
	s, err := New(t.Context(), Config{Data: dir, Listen: "127.0.0.1:0", Log: io.Discard})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	if err := s.Serve(ctx); err == nil || !strings.Contains(err.Error(), filepath.Base(paths[0])) || s.verified.Load() {
		t.Errorf("got %v", err)
	}
	waitFor(t, start(t, Config{Data: dir, NoVerify: true}).verified.Load)
}

func TestAMissingPartIsNamed(t *testing.T) {
	t.Parallel()
	servers := startCluster(t, 2, Config{Data: wiretest.Plain(1).Save(t), PeerTimeout: 300 * time.Millisecond})
	s, address := servers[0], servers[1].listener.Addr().String()
	waitFor(t, func() bool { return s.do("GET /readyz", "").status == 200 })
	_ = servers[1].stop()
	s.expect(503, "part 1: http://"+address, "POST /sample", `{"split": "train", "fanouts": [2]}`)
	s.expect(503, "part 1", "GET /readyz", "")
	s.expect(200, `hopfeed_peer_up{peer="http://`+address+`"} 0`, "GET /metrics", "")
}

func TestAPeerWithAnotherDataSetIsRefused(t *testing.T) {
	t.Parallel()
	other, config := start(t, Config{Data: wiretest.Plain(2).Save(t)}), startCluster(t, 2, Config{Data: wiretest.Plain(1).Save(t)})[0].config
	s := start(t, Config{Data: config.Data, Part: []int{0}, Peers: []string{other.URL()}})
	for _, dir := range []string{other.config.Data, config.Data} {
		s.expect(409, harness.Open(t, dir).Fingerprint(), "POST /sample", `{"split": "train", "fanouts": [2]}`)
	}
}

func TestReloadFailsNoRequest(t *testing.T) {
	t.Parallel()
	link := filepath.Join(t.TempDir(), "current")
	dirs := []string{wiretest.Plain(1).Save(t), wiretest.Plain(2).Save(t)}
	if err := os.Symlink(dirs[0], link); err != nil {
		t.Skip("no symbolic links:", err)
	}
	const request = `{"split": "train", "fanouts": [3, 3], "features": ["feat"], "rng_seed": 1}`
	var want [2]string
	for i, dir := range dirs {
		want[i] = start(t, Config{Data: dir}).expect(200, "", "POST /sample", request).body
	}
	s := start(t, Config{Data: link})
	ctx, stop := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	defer callers.Wait()
	defer stop()
	for range 3 {
		callers.Go(func() {
			for ctx.Err() == nil {
				if got := s.do("POST /sample", request); got.body != want[0] && got.body != want[1] {
					t.Errorf("got %d %.200s", got.status, got.body)
					return
				}
			}
		})
	}
	for i := 1; i < 6; i++ {
		if err := os.Remove(link); err != nil {
			t.Fatal(err)
		}
		if s.Reload(ctx) == nil {
			t.Error("a missing folder is reloaded")
		}
		if err := os.Symlink(dirs[i%2], link); err != nil || s.Reload(ctx) != nil {
			t.Fatal("not reloaded", err)
		}
		s.expect(200, want[i%2], "POST /sample", request)
	}
}

func TestRequestIDsReachPeers(t *testing.T) {
	t.Parallel()
	servers := startCluster(t, 2, Config{Data: wiretest.Plain(1).Save(t), LogLevel: "debug"})
	const request = `{"split": "train", "fanouts": [2]}`
	got := servers[0].expect(200, "", "POST /sample", request, "X-Request-Id", "job-7.batch_3")
	if got.header.Get("X-Request-Id") != "job-7.batch_3" || !strings.Contains(got.header.Get("Server-Timing"), "sample;dur=") {
		t.Errorf("the headers are %v", got.header)
	}
	waitFor(t, func() bool {
		return strings.Contains(servers[1].logged.String(), `"request_id":"job-7.batch_3","method":"POST","route":"/peer/pick"`)
	})
	if id := servers[0].do("POST /sample", request, "X-Request-Id", `a"<b>c`).header.Get("X-Request-Id"); len(id) != 16 {
		t.Errorf("the id is %q", id)
	}
}

func TestMetricsAndAlerts(t *testing.T) {
	t.Parallel()
	s := startCluster(t, 2, Config{Data: wiretest.Plain(1).Save(t), Pprof: true})[0]
	s.expect(200, "", "POST /sample", smallRequest)
	s.expect(404, "", "GET /made-up", "")
	s.expect(404, "", "GET /files/made-up", "")
	s.expect(200, "goroutine profile", "GET /debug/pprof/goroutine?debug=1", "")
	var page string
	waitFor(t, func() bool {
		page = s.do("GET /metrics", "").body
		return strings.Contains(page, `hopfeed_http_requests_total{route="/sample",code="200"} 1`) && strings.Contains(page, `route="other"`)
	})
	if strings.Contains(page, "made-up") || !strings.Contains(page, "hopfeed_sampled_edges_total 2\n") {
		t.Errorf("the page is\n%s", page)
	}
	if runtime.GOOS != "windows" {
		page += strings.Join(regexp.MustCompile(`.*hopfeed_live_.*\n`).FindAllString(start(t, liveConfig(t, Config{})).do("GET /metrics", "").body, -1), "")
	}
	for _, name := range regexp.MustCompile(`hopfeed_\w+`).FindAllString(readFile(t, "../configs/alerts.yaml"), -1) {
		if !strings.Contains(page, "\n"+name) && runtime.GOOS != "windows" {
			t.Errorf("an alert uses %s, which is not exposed", name)
		}
	}
	if _, err := exec.LookPath("promtool"); err != nil {
		t.Skip("promtool is not installed")
	}
	for _, args := range [][]string{{"check", "metrics"}, {"check", "rules", "../configs/alerts.yaml"}, {"test", "rules", "testdata/alerts_test.yaml"}} {
		promtool := exec.CommandContext(t.Context(), "promtool", args...)
		promtool.Stdin = strings.NewReader(page)
		if out, err := promtool.CombinedOutput(); err != nil {
			t.Errorf("promtool %v: %v\n%s", args, err, out)
		}
	}
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func parseCommand(args ...string) (*Command, error) {
	command := new(Command)
	_, err := kong.Must(command).Parse(args)
	return command, err
}

func TestFlagsThenVariablesThenTheFile(t *testing.T) {
	t.Setenv("HOPFEED_CONFIG", writeFile(t, "server.yaml", "data: cora\nmax-hops: 1\nmax_seeds: 1\nmax-nodes: 1\npeers: [a:1, b:2]\npart: 1\npprof: true\nmax-body: 1MB\ncache:\n"))
	t.Setenv("HOPFEED_MAX_HOPS", "2")
	t.Setenv("HOPFEED_MAX_SEEDS", "2")
	c, err := parseCommand("--max-hops", "3")
	if err != nil || c.Data != "cora" || c.MaxHops != 3 || c.MaxSeeds != 2 || c.MaxNodes != 1 || c.MaxNesting != 32 ||
		len(c.Peers) != 2 || c.Part[0] != 1 || !c.Pprof || c.MaxBody != 1e6 {
		t.Errorf("got %+v, %v", c, err)
	}
	if c, err := parseCommand("other"); err != nil || c.Data != "other" {
		t.Errorf("got %q, %v", c.Data, err)
	}
	for text, want := range map[string]string{
		"\nmax-hop: 1": `line 2: unknown setting "max-hop"`, "part: 1\npart: 2": "repeated", "workers: many": "many", "part: {a: 1}": "line 1", "[": "server.yaml",
	} {
		if _, err := parseCommand("--config", writeFile(t, "server.yaml", text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestEverySettingIsDocumented(t *testing.T) {
	sample, manual := readFile(t, "../configs/server.yaml"), readFile(t, "../docs/operations.md")
	if _, err := parseCommand("--config", "../configs/server.yaml"); err != nil {
		t.Error(err)
	}
	for _, flag := range kong.Must(new(Command)).Model.Flags {
		if flag.Name == "help" || flag.Name == "config" {
			continue
		}
		if !regexp.MustCompile(`(?m)^(# )?` + flag.Name + ": " + regexp.QuoteMeta(flag.Default)).MatchString(sample) {
			t.Errorf("configs/server.yaml lacks %s: %s", flag.Name, flag.Default)
		}
		if !regexp.MustCompile("`--" + flag.Name + "[` ].*" + regexp.QuoteMeta(flag.Default)).MatchString(manual) {
			t.Errorf("docs/operations.md lacks --%s, with its default %q", flag.Name, flag.Default)
		}
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	t.Parallel()
	s := start(t, Config{})
	dir, taken := s.config.Data, s.listener.Addr().String()
	for want, config := range map[string]Config{
		"name the data set":     {},
		taken:                   {Data: dir, Listen: taken},
		"--max-hops is -1":      {Data: dir, MaxHops: -1},
		"--max-bytes":           {Data: dir, MaxBytes: 5 << 30},
		"no part 3":             {Data: dir, Part: []int{3}},
		`--peers: "ftp://a"`:    {Data: dir, Peers: []string{"ftp://a"}},
		"is not a hopfeed data": {Data: t.TempDir()},
		"--live needs --state":  {Data: dir, Live: true},
		"--kafka needs --live":  {Data: dir, Kafka: []string{"127.0.0.1:1"}, Topic: "a"},
		"--topic go together":   {Data: dir, Live: true, Topic: "a"},
		"one order of updates":  {Data: dir, Live: true, State: t.TempDir(), ReadOnly: true},
		"only a.pem":            {Data: dir, TLSCert: "a.pem"},
	} {
		if config.Log = io.Discard; config.Listen == "" {
			config.Listen = "127.0.0.1:0"
		}
		if _, err := New(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheLogFollowsThePeers(t *testing.T) {
	t.Parallel()
	servers := startCluster(t, 2, Config{Data: wiretest.Plain(1).Save(t), PeerTimeout: time.Second})
	lines := regexp.MustCompile(`"peer":"` + servers[1].URL() + `".*"a peer (answers|does not answer)"`)
	news := func() (all string) {
		for _, match := range lines.FindAllStringSubmatch(servers[0].logged.String(), -1) {
			all += match[1] + ";"
		}
		return all
	}
	waitFor(t, func() bool { return strings.Contains(servers[0].logged.String(), `"ready"`) })
	_ = servers[1].stop()
	servers[0].expect(503, "part 1", "POST /sample", `{"split": "train", "fanouts": [2]}`) // which tries again and again
	if !strings.HasSuffix(news(), "answers;does not answer;") {
		t.Errorf("the log says: %s", news())
	}
}
