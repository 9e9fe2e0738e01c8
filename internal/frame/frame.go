// Package frame lays out a message about rows: a small header, ids and the rows' bytes. The calls
// between a source and a store, a table's log and a checkpoint all use it.
//
//	frame = bytes of the header, number of ids (4 bytes each), header (JSON, padded with spaces
//	        to a multiple of 8), ids (8 bytes each), data
package frame

import (
	"encoding/binary"
	"encoding/json"
	"unsafe"

	"example.com/hopfeed/internal/fault"
	"example.com/hopfeed/internal/memory"
)

// Prefix is the size of the two counts that start a frame.
const Prefix = 8

// Encode returns the pieces of a frame, which share the memory of ids and data.
func Encode(header any, ids []int64, data []byte) ([][]byte, error) {
	text, err := json.Marshal(header)
	if err != nil {
		return nil, fault.Invalidf("%w", err)
	}
	text = append(text, "        "[:-len(text)&7]...)
	head := binary.LittleEndian.AppendUint32(make([]byte, 0, Prefix+len(text)), uint32(len(text)))
	head = binary.LittleEndian.AppendUint32(head, uint32(len(ids)))
	return [][]byte{append(head, text...), memory.Bytes(ids), data}, nil
}

// DataOffset returns where the data starts, given a frame's first Prefix bytes.
func DataOffset(prefix []byte) int64 {
	return Prefix + int64(binary.LittleEndian.Uint32(prefix)) + 8*int64(binary.LittleEndian.Uint32(prefix[4:]))
}

// Decode fills header and returns the rest, which shares the memory of body if that is aligned.
func Decode(body []byte, header any) (ids []int64, data []byte, err error) {
	if len(body) < Prefix || DataOffset(body) > int64(len(body)) || body[0]%8 != 0 {
		return nil, nil, fault.Invalidf("a table message of %d bytes is cut short or malformed", len(body))
	}
	if uintptr(unsafe.Pointer(unsafe.SliceData(body)))%8 != 0 {
		body = append(memory.Resize[byte](nil, len(body))[:0], body...)
	}
	first, last := Prefix+int64(binary.LittleEndian.Uint32(body)), DataOffset(body)
	if err := json.Unmarshal(body[Prefix:first], header); err != nil {
		return nil, nil, fault.Invalidf("the header of a table message: %w", err)
	}
	return memory.Cast[int64](body[first:last:last]), body[last:], nil
}
