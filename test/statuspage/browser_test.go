package statuspage

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"example.com/hopfeed/test/harness"
)

// browser drives a headless Chromium by the WebDriver protocol.
type browser struct {
	t       *testing.T
	session string // its URL
}

type object = map[string]any

func newBrowser(t *testing.T) *browser {
	driver, err := exec.LookPath("chromedriver")
	if err != nil {
		t.Skip("chromedriver is not installed; Debian has it in chromium-driver")
	}
	address := harness.FreeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	harness.NewProcess(t, driver, "--port="+port).Start()
	b := &browser{t: t, session: "http://" + address}
	harness.Eventually(t, func() error { return b.try("GET", "/status", nil, nil) })

	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--hide-scrollbars",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--window-size=1280,1140",
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox") // without which Chromium refuses to run as root
	}
	var created struct{ SessionID string }
	b.do("POST", "/session", object{"capabilities": object{"alwaysMatch": object{
		"goog:chromeOptions": object{"args": flags}, "goog:loggingPrefs": object{"browser": "SEVERE"},
	}}}, &created)
	b.session += "/session/" + created.SessionID
	t.Cleanup(func() { b.do("DELETE", "", nil, nil) })
	return b
}

func (b *browser) try(method, path string, body object, result any) error {
	var text []byte
	if body != nil {
		text, _ = json.Marshal(body)
	}
	request, err := http.NewRequest(method, b.session+path, bytes.NewReader(text))
	if err != nil {
		return err
	}
	reply, err := (&http.Client{Timeout: harness.Patience}).Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if text, err = io.ReadAll(reply.Body); err != nil || reply.StatusCode != http.StatusOK {
		return fmt.Errorf("%s %s: %s %w", method, path, text, err)
	}
	return json.Unmarshal(text, &struct{ Value any }{result})
}

func (b *browser) do(method, path string, body object, result any) {
	b.t.Helper()
	if err := b.try(method, path, body, result); err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) open(url string) { b.do("POST", "/url", object{"url": url}, nil) }

// act clicks, clears or types into an element.
func (b *browser) act(selector, action, text string) {
	b.t.Helper()
	var found map[string]string
	b.do("POST", "/element", object{"using": "css selector", "value": selector}, &found)
	for _, id := range found {
		b.do("POST", "/element/"+id+"/"+action, object{"text": text}, nil)
	}
}

func (b *browser) draw(seeds, fanouts string) {
	b.t.Helper()
	for selector, text := range map[string]string{"#seeds": seeds, "#fanouts": fanouts} {
		b.act(selector, "clear", "")
		b.act(selector, "value", text)
	}
	b.act("#draw", "click", "")
}

// texts returns the text of each element that matches.
func (b *browser) texts(selector string) (all []string) {
	b.t.Helper()
	b.do("POST", "/execute/sync", object{
		"script": "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)", "args": []string{selector},
	}, &all)
	return all
}

// wholePage fits the window to the page, and returns a PNG of it.
func (b *browser) wholePage() (picture []byte) {
	b.t.Helper()
	var height int
	b.do("POST", "/execute/sync", object{"script": "return outerHeight - innerHeight + document.body.offsetHeight", "args": []string{}}, &height)
	b.do("POST", "/window/rect", object{"width": 1280, "height": height}, nil)
	b.do("GET", "/screenshot", nil, &picture)
	return picture
}

// expect waits until the matching elements, joined by bars, contain each of the texts.
func (b *browser) expect(selector string, wanted ...string) {
	b.t.Helper()
	harness.Eventually(b.t, func() error {
		got := strings.Join(b.texts(selector), "|")
		for _, want := range wanted {
			if !strings.Contains(got, want) {
				return fmt.Errorf("%s reads %q, without %q; the console has %v", selector, got, want, b.complaints())
			}
		}
		return nil
	})
}

// complaints returns the script errors and breaches of the page's policy since the last call.
func (b *browser) complaints() (all []string) {
	var entries []struct{ Source, Message string }
	b.do("POST", "/se/log", object{"type": "browser"}, &entries)
	for _, entry := range entries {
		if entry.Source != "network" {
			all = append(all, entry.Message)
		}
	}
	return all
}
