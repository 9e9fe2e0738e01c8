// Package isodate reads the dates of requests.
package isodate

import (
	"strings"
	"time"
)

var layouts = []string{time.RFC3339, "2006-01-02T15:04:05", time.DateOnly, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z07:00", "2006-01-02T15:04"}

// Parse reads the common forms of ISO 8601. A date without a zone is in UTC.
func Parse(text string) (date time.Time, isDate bool) {
	for _, layout := range layouts {
		if date, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return date, true
		}
	}
	return date, false
}
