package bytesize

import "testing"

func TestText(t *testing.T) {
	for text, want := range map[string]Size{"1GB": 1000 * MB, "1,5GB": -1, "1.5 gib": 1536 * MiB, "0": 0, "1234567": 1234567, "-1": -1, "lots": -1, "9EiB": -1} {
		got, back := Size(-1), Size(-1)
		if err := got.UnmarshalText([]byte(text)); got != want || (err != nil) != (want < 0) {
			t.Errorf("%q is %d, %v", text, got, err)
		}
		if written, _ := got.MarshalText(); want >= 0 && (back.UnmarshalText(written) != nil || back != want) {
			t.Errorf("%d is written as %q", want, written)
		}
	}
}
