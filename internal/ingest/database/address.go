package database

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strings"

	"example.com/hopfeed/internal/base/s3"
)

// Recognizes reports whether a source is for Open: an SQLite file, or the URL of a server. Any
// URL with a user in it counts, so that no other reader repeats its password in an error.
func Recognizes(ctx context.Context, source string) bool {
	start := make([]byte, len(sqliteMagic))
	if s3.IsAddress(source) {
		object, err := s3.Stat(ctx, source)
		return err == nil && object.Size > int64(len(start)) && object.ReadAt(ctx, start, 0) == nil && string(start) == sqliteMagic
	}
	if scheme, rest, isURL := strings.Cut(source, "://"); isURL {
		return strings.Contains(strings.ToLower(scheme), "postgres") || strings.Contains(rest, "@") || strings.Contains(rest, "password=")
	}
	if info, err := os.Stat(source); err != nil || !info.Mode().IsRegular() {
		return false // reading a pipe would use it up
	}
	file, err := os.Open(source)
	if err != nil {
		return false
	}
	defer file.Close()
	_, err = io.ReadFull(file, start)
	return err == nil && string(start) == sqliteMagic
}

const sqliteMagic = "SQLite format 3\x00"

var errAmbiguousURL = errors.New("the database's URL can be read in two ways; set the password in PGPASSWORD, or write its @ / ? & as %40 %2F %3F %26")

// withoutPassword returns a PostgreSQL URL as it may be shown and kept. It refuses one in which
// a part of a password could pass for a host, a database or a setting.
func withoutPassword(address string) (string, error) {
	scheme, rest, _ := strings.Cut(address, "://")
	if scheme != "postgres" && scheme != "postgresql" {
		return "", fmt.Errorf("%.30s:// cannot be read; give postgres://USER@HOST/DATABASE or the path of an SQLite file", scheme)
	}
	clean := scheme + "://"
	if credentials, after, found := strings.Cut(rest, "@"); found {
		if strings.ContainsAny(credentials, "/?") || strings.Contains(after, "@") {
			return "", errAmbiguousURL
		}
		user, _, _ := strings.Cut(credentials, ":")
		clean, rest = clean+user+"@", after
	}
	place, query, _ := strings.Cut(rest, "?")
	settings := strings.FieldsFunc(query, func(r rune) bool { return r == '&' })
	if slices.ContainsFunc(settings, func(s string) bool { return !strings.Contains(s, "=") }) {
		return "", errAmbiguousURL
	}
	settings = slices.DeleteFunc(settings, func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		name, err := url.PathUnescape(name)
		return err != nil || strings.Contains(strings.ToLower(name), "password")
	})
	return strings.TrimSuffix(clean+place+"?"+strings.Join(settings, "&"), "?"), nil
}
