package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"example.com/hopfeed/blocks"
)

// Magic starts every .npy file.
const Magic = "\x93NUMPY"

const maxHeader = 1 << 16

// ErrObjects says that an array holds pickled Python objects.
var ErrObjects = errors.New("the array holds pickled Python objects, not numbers")

var (
	descrField = regexp.MustCompile(`['"]descr['"]\s*:\s*(?:['"]([<>|=]?)([a-zA-Z])(\d*)(?:\[(\w+)\])?['"]|\[)`)
	orderField = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapeField = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^)]*)\)`)
)

var codes = map[blocks.DType]string{
	blocks.Bool: "b1", blocks.Int8: "i1", blocks.Int16: "i2", blocks.Int32: "i4", blocks.Int64: "i8",
	blocks.Uint8: "u1", blocks.Uint16: "u2", blocks.Uint32: "u4", blocks.Uint64: "u8",
	blocks.Float16: "f2", blocks.Float32: "f4", blocks.Float64: "f8",
}

// Open reads the header of the array in r, which has size bytes. It refuses a header that
// claims more data than that.
func Open(r io.ReaderAt, size int64) (*Array, error) {
	head := make([]byte, min(size, 12+maxHeader))
	if n, err := r.ReadAt(head, 0); n < len(head) {
		return nil, err
	}
	if !bytes.HasPrefix(head, []byte(Magic)) {
		return nil, errors.New("not a NumPy .npy file")
	}
	if len(head) < 12 {
		return nil, errors.New("the file ends within its header")
	}
	start, length := int64(10), int64(binary.LittleEndian.Uint16(head[8:]))
	if head[6] > 1 {
		start, length = 12, int64(binary.LittleEndian.Uint32(head[8:]))
	}
	if start+length > int64(len(head)) {
		return nil, fmt.Errorf("the header claims %d bytes, in a file of %d", length, size)
	}
	a := &Array{data: io.NewSectionReader(r, start+length, size-start-length)}
	if err := a.parse(string(head[start : start+length])); err != nil {
		return nil, err
	}
	return a, nil
}

func (a *Array) parse(header string) error {
	descr, order, shape := descrField.FindStringSubmatch(header), orderField.FindStringSubmatch(header), shapeField.FindStringSubmatch(header)
	if descr == nil || order == nil || shape == nil {
		return fmt.Errorf("cannot understand the header %.100q", strings.TrimSpace(header))
	}
	if err := a.setType(descr[2], descr[3]); err != nil {
		return err
	}
	a.bigEndian, a.TimeUnit = descr[1] == ">", descr[4]
	size := int64(a.itemSize)
	for field := range strings.FieldsFuncSeq(shape[1], func(r rune) bool { return r == ',' || r == ' ' || r == 'L' }) {
		n, err := strconv.ParseInt(field, 10, 64)
		if err != nil || n < 0 || n > math.MaxInt64/2/size {
			return fmt.Errorf("the shape (%.100s) is impossible", shape[1])
		}
		a.Shape, size = append(a.Shape, int(n)), size*max(n, 1)
	}
	if need := a.Len() * int64(a.itemSize); need > a.data.Size() {
		return fmt.Errorf("the header claims shape %v, which takes %d bytes, but only %d follow: the file is truncated", a.Shape, need, a.data.Size())
	}
	a.fortran = order[1] == "True" && len(a.Shape) > 1
	if descr[2] == "c" {
		a.Shape, a.complex = append(a.Shape, 2), true
		a.itemSize /= 2
	}
	return nil
}

func (a *Array) setType(kind, digits string) error {
	size, _ := strconv.Atoi(digits)
	a.itemSize, a.kind = size, kind
	switch kind {
	case "":
		return errors.New("the array has named fields; save one field, or a plain array, to each file")
	case "O":
		return ErrObjects
	case "U", "S":
		if size < 1 || size > maxHeader {
			return fmt.Errorf("text of length %s is not supported", digits)
		}
		if kind == "U" {
			a.itemSize *= 4
		}
		return nil
	case "M", "m":
		kind = "i"
	case "c":
		kind, size = "f", size/2*(1-size%2)
	}
	if kind == "f" && size == longDouble {
		size = 8
	}
	for dtype, code := range codes {
		if code == kind+strconv.Itoa(size) {
			a.DType = dtype
			return nil
		}
	}
	return fmt.Errorf("the dtype %q is not supported; convert it with astype", a.kind+digits)
}

// Header returns the start of a .npy file. Its length does not depend on the number of rows.
func Header(dtype blocks.DType, rows int64, rowShape []int) []byte {
	text := fmt.Sprintf("{'descr': '<%s', 'fortran_order': False, 'shape': (%19d,", codes[dtype], rows)
	for _, n := range rowShape {
		text += fmt.Sprintf(" %d,", n)
	}
	text += "), }"
	text += strings.Repeat(" ", 63-(10+len(text))%64) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(Magic+"\x01\x00"), uint16(len(text))), text...)
}
