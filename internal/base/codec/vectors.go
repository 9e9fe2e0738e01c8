//go:build (amd64 || arm64) && !purego

package codec

// decodeVectors runs the kernel of an encoding, for a form that hasVectors accepts. A row's last
// vector overlaps the one before it, so nothing outside the row is touched.
func decodeVectors(e Encoding, g *group) {
	switch e {
	case Int8:
		decodeInt8(g)
	case Int4:
		decodeInt4(g)
	case Float16:
		decodeFloat16(g)
	case BFloat16:
		decodeBFloat16(g)
	case verbatim:
		copyRows(g)
	default:
		decodeFloat32(g)
	}
}

//go:noescape
func decodeInt8(rows *group)

//go:noescape
func decodeInt4(rows *group)

//go:noescape
func decodeFloat16(rows *group)

//go:noescape
func decodeBFloat16(rows *group)

//go:noescape
func decodeFloat32(rows *group)

//go:noescape
func copyRows(rows *group)
