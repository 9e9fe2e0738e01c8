package server

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"strings"
	"sync"

	"example.com/hopfeed/internal/net/openapi"
	"example.com/hopfeed/internal/net/wire"
)

//go:embed status
var statusFiles embed.FS

// statusDocument returns the page as one document, and the policy under which a browser runs its
// own script and nothing else. The page holds no data: it reads the other routes.
var statusDocument = sync.OnceValues(func() (page []byte, policy string) {
	read := func(names ...string) (text string) {
		for _, name := range names {
			data, _ := statusFiles.ReadFile("status/" + name) // embedded, so it cannot fail
			// A browser hashes the text with its line ends as LF, whatever git checked out.
			text += strings.ReplaceAll(string(data), "\r\n", "\n")
		}
		return text
	}
	allow := func(text string) string {
		hash := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) + "'"
	}
	style, script := read("page.css"), read("dom.js", "live.js", "dataset.js", "sample.js", "main.js")
	filled := strings.NewReplacer("<style></style>", "<style>"+style+"</style>", "<script></script>", "<script>"+script+"</script>")
	return []byte(filled.Replace(read("page.html"))), fmt.Sprintf(
		"default-src 'none'; style-src %s; script-src %s; connect-src 'self'; img-src data:; "+
			"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
		allow(style), allow(script))
})

func (c *call) statusPage() error {
	page, policy := statusDocument()
	c.http.Response.Header.Set("Content-Security-Policy", policy)
	return c.replyBytes("text/html; charset=utf-8", page)
}

func (c *call) info() error {
	if err := c.pinByQuery(); err != nil {
		return err
	}
	info := &wire.Info{Summary: *c.summary()}
	if c.live != nil {
		info.Live = c.live.Describe()
	}
	return c.reply(info)
}

func (c *call) openAPI() error {
	document, err := openapi.JSON()
	if err != nil {
		return err
	}
	return c.replyBytes(wire.JSON.ContentType(), document)
}
