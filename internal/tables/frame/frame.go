// Package frame lays out a message about rows: a small header, ids and the rows' bytes. The calls
// between a source and a store, a table's log and a checkpoint all use it.
//
//	frame = bytes of the header, number of ids (4 bytes each), header (JSON, padded with spaces
//	        to a multiple of 8), ids (8 bytes each), data
package frame

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"unsafe"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/rawslice"
)

// prefixBytes is the size of the two counts that start a frame.
const prefixBytes = 8

// Pieces is a frame that has not been joined. The last piece is its data.
type Pieces [][]byte

// Len returns the frame's size.
func (p Pieces) Len() (size int64) {
	for _, piece := range p {
		size += int64(len(piece))
	}
	return size
}

// Write writes the frame.
func (p Pieces) Write(out io.Writer) error {
	for _, piece := range p {
		if _, err := out.Write(piece); err != nil {
			return err
		}
	}
	return nil
}

// Encode returns a frame that shares the memory of ids and data.
func Encode(header any, ids []int64, data []byte) (Pieces, error) {
	text, err := json.Marshal(header)
	if err != nil {
		return nil, fault.Invalidf("%w", err)
	}
	text = append(text, "        "[:-len(text)&7]...)
	head := binary.LittleEndian.AppendUint32(make([]byte, 0, prefixBytes+len(text)), uint32(len(text)))
	head = binary.LittleEndian.AppendUint32(head, uint32(len(ids)))
	return Pieces{append(head, text...), rawslice.Bytes(ids), data}, nil
}

// dataOffset returns where the data starts, given a frame's first prefixBytes bytes.
func dataOffset(prefix []byte) int64 {
	return prefixBytes + int64(binary.LittleEndian.Uint32(prefix)) + 8*int64(binary.LittleEndian.Uint32(prefix[4:]))
}

// ReadHead is Decode for a frame of size bytes that is still arriving. It refuses more than limit
// bytes of header and ids, and leaves the data, whose size it returns, to be read.
func ReadHead(body io.Reader, size, limit int64, header any) (ids []int64, dataBytes int64, err error) {
	var prefix [prefixBytes]byte
	if _, err := io.ReadFull(body, prefix[:]); err != nil {
		return nil, 0, CutOff(err)
	}
	offset := dataOffset(prefix[:])
	if offset > min(size, limit) {
		return nil, 0, fault.Invalidf("a table message needs a Content-Length, and this one is cut short or too large")
	}
	head := rawslice.Resize[byte](nil, int(offset))
	if _, err := io.ReadFull(body, head[copy(head, prefix[:]):]); err != nil {
		return nil, 0, CutOff(err)
	}
	ids, _, err = Decode(head, header)
	return ids, size - offset, err
}

// CutOff explains a failed read, unless it has a code of its own.
func CutOff(err error) error {
	if fault.CodeOf(err) == fault.Internal {
		return fault.Invalidf("a table message is cut off: %w", err)
	}
	return err
}

// Decode fills header and returns the rest, which shares the memory of body if that is aligned.
func Decode(body []byte, header any) (ids []int64, data []byte, err error) {
	if len(body) < prefixBytes || dataOffset(body) > int64(len(body)) || body[0]%8 != 0 {
		return nil, nil, fault.Invalidf("a table message of %d bytes is cut short or malformed", len(body))
	}
	if uintptr(unsafe.Pointer(unsafe.SliceData(body)))%8 != 0 {
		body = append(rawslice.Resize[byte](nil, len(body))[:0], body...)
	}
	first, last := prefixBytes+int64(binary.LittleEndian.Uint32(body)), dataOffset(body)
	if err := json.Unmarshal(body[prefixBytes:first], header); err != nil {
		return nil, nil, fault.Invalidf("the header of a table message: %w", err)
	}
	return rawslice.Cast[int64](body[first:last:last]), body[last:], nil
}
