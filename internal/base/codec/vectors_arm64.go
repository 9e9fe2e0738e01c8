//go:build !purego

package codec

// hasVectors reports whether the kernels can decode a form.
func hasVectors(f *Form) bool { return f.Width >= 8 && (f.Encoding != verbatim || f.Width >= 32) }
