package database

import (
	"strings"
	"testing"
	"time"
)

func TestAnAddressLosesItsPassword(t *testing.T) {
	for address, want := range map[string]string{
		"postgres://ann:secret@db:5433/shop":                      "postgres://ann@db:5433/shop",
		"postgresql://ann:se:cr%40et@db/shop?sslmode=require":     "postgresql://ann@db/shop?sslmode=require",
		"postgres://db/shop?password=secret&user=ann":             "postgres://db/shop?user=ann",
		"postgres://db/shop?sslpassword=secret&pass%77ord=secret": "postgres://db/shop",
		"postgres:///shop?host=/run/postgresql":                   "postgres:///shop?host=/run/postgresql",
	} {
		if got, err := withoutPassword(address); got != want || err != nil {
			t.Errorf("%s became %s (%v), not %s", address, got, err, want)
		}
	}
}

func TestAnAddressThatIsRefusedIsNotRepeated(t *testing.T) {
	for _, address := range []string{
		"postgres://ann:a/secret@127.0.0.1/shop", "postgres://ann:a@secret@127.0.0.1/shop", "postgres://ann:a?secret@127.0.0.1/shop",
		"postgres://127.0.0.1/shop?password=a&secret", "postgres://ann:secret%zz@127.0.0.1/shop", "postgres://ann:secret@127.0.0.1:port/shop",
		"mysql://ann:secret@127.0.0.1/shop", "postgresql+psycopg2://ann:secret@127.0.0.1/shop",
	} {
		if !Recognizes(t.Context(), address) {
			t.Errorf("%s would be taken for a file", address)
		}
		if _, err := Open(t.Context(), address, time.Second); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", address, err)
		}
	}
}
