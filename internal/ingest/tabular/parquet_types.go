package tabular

import (
	"encoding/binary"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/x448/float16"

	"example.com/hopfeed/blocks"
)

// decoder returns what the column holds and a function that adds one value, or nil if none can.
func (l leaf) decoder() (kind, blocks.DType, func(*cells, parquet.Value)) {
	physical := l.Type().Kind()
	integer := func(v parquet.Value) int64 {
		if physical == parquet.Int32 {
			return int64(v.Int32())
		}
		return v.Int64()
	}
	switch annotation := l.logical.(type) {
	case *format.NullType:
		return numberKind, blocks.Float64, func(c *cells, _ parquet.Value) { c.addMissing() }
	case *format.DateType:
		return dateKind, 0, func(c *cells, v parquet.Value) { c.addInt(86400 * integer(v)) }
	case *format.TimestampType:
		perSecond := int64(time.Second / annotation.Unit.Value.Duration())
		return dateKind, 0, func(c *cells, v parquet.Value) { c.addTicks(v.Int64(), perSecond) }
	case *format.DecimalType:
		return numberKind, 0, func(c *cells, v parquet.Value) { addDecimal(c, v, integer, annotation.Scale) }
	case *format.Float16Type:
		return numberKind, blocks.Float16, func(c *cells, v parquet.Value) {
			c.addFloat(float64(float16.Frombits(binary.LittleEndian.Uint16(v.ByteArray())).Float32()))
		}
	case *format.UUIDType:
		return textKind, 0, func(c *cells, v parquet.Value) {
			b := v.ByteArray()
			c.addText(fmt.Appendf(nil, "%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:]))
		}
	case *format.IntType:
		var dtype blocks.DType
		name := strings.TrimPrefix("uint", map[bool]string{true: "u"}[annotation.IsSigned]) + strconv.Itoa(int(annotation.BitWidth))
		if dtype.UnmarshalText([]byte(name)) != nil {
			return numberKind, 0, nil
		} else if dtype == blocks.Uint32 {
			return numberKind, dtype, func(c *cells, v parquet.Value) { c.addInt(int64(v.Uint32())) }
		}
		return numberKind, dtype, func(c *cells, v parquet.Value) { c.addInt(integer(v)) }
	}
	switch physical {
	case parquet.Boolean:
		return booleanKind, blocks.Bool, func(c *cells, v parquet.Value) { c.addInt(int64(v.Byte() & 1)) }
	case parquet.Int32:
		return numberKind, blocks.Int32, func(c *cells, v parquet.Value) { c.addInt(int64(v.Int32())) }
	case parquet.Int64:
		return numberKind, blocks.Int64, func(c *cells, v parquet.Value) { c.addInt(v.Int64()) }
	case parquet.Int96: // Spark's timestamp: nanoseconds of the day, then the Julian day
		return dateKind, 0, func(c *cells, v parquet.Value) {
			const unixDay = 2440588
			words := v.Int96()
			nanoseconds := int64(words[0]) | int64(words[1])<<32
			c.addTime((int64(words[2])-unixDay)*86400+nanoseconds/1e9, nanoseconds%1e9)
		}
	case parquet.Float:
		return numberKind, blocks.Float32, func(c *cells, v parquet.Value) { c.addFloat(float64(v.Float())) }
	case parquet.Double:
		return numberKind, blocks.Float64, func(c *cells, v parquet.Value) { c.addFloat(v.Double()) }
	default:
		return textKind, 0, func(c *cells, v parquet.Value) { c.addBytes(v.ByteArray()) }
	}
}

func addDecimal(c *cells, v parquet.Value, integer func(parquet.Value) int64, scale int32) {
	n := big.NewInt(integer(v))
	if v.Kind() == parquet.ByteArray || v.Kind() == parquet.FixedLenByteArray {
		digits := v.ByteArray()
		if n.SetBytes(digits); len(digits) > 0 && digits[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(digits))))
		}
	}
	if scale == 0 && n.IsInt64() {
		c.addInt(n.Int64())
		return
	}
	f, _ := strconv.ParseFloat(fmt.Sprintf("%de%d", n, -scale), 64)
	c.addFloat(f)
}

// isNull reports whether the column has no type, as one in which pandas saw only gaps.
func (l leaf) isNull() bool {
	_, null := l.logical.(*format.NullType)
	return null
}
