// Package wire defines hopfeed's HTTP messages, and reads and writes them as JSON or MessagePack.
//
// A message is a struct with json tags; [Writer.Value] and [Reader.Value] say which Go types it
// may hold. One whose shape varies implements [Encoder] and [Decoder] instead. Reading is strict,
// and its memory stays in proportion to the input.
package wire

import (
	"bytes"
	"strings"
)

// Format is one of the two encodings.
type Format uint8

// The formats.
const (
	JSON Format = iota
	MessagePack
)

// ContentType returns the media type of f.
func (f Format) ContentType() string {
	if f == MessagePack {
		return "application/msgpack"
	}
	return "application/json"
}

// FormatOf returns the first format that a Content-Type or Accept header names, or fallback.
func FormatOf(header []byte, fallback Format) Format {
	for entry := range strings.SplitSeq(string(header), ",") {
		mediaType, _, _ := strings.Cut(entry, ";")
		switch strings.ToLower(strings.TrimSpace(mediaType)) {
		case "application/json":
			return JSON
		case "application/msgpack", "application/x-msgpack", "application/vnd.msgpack":
			return MessagePack
		}
	}
	return fallback
}

// The headers of hopfeed's own.
const (
	RequestIDHeader = "X-Request-Id"
	DataSetHeader   = "Hopfeed-Data-Set"
	VersionHeader   = "Hopfeed-Version" // in a reply: of the graph that was read
)

// DataSet returns the value of DataSetHeader.
func DataSet(fingerprint, assignment string) string { return fingerprint + "/" + assignment }

// Encoder is a message that writes itself, as exactly one value.
type Encoder interface{ Encode(w *Writer) }

// Decoder is a message that reads itself, from exactly one value.
type Decoder interface{ Decode(r *Reader) }

// Marshal returns the bytes of a message.
func Marshal(format Format, message any) []byte {
	w := NewWriter(format)
	defer w.Release()
	w.Value(message)
	var out bytes.Buffer
	_, _ = w.WriteTo(&out) // a buffer never fails
	return out.Bytes()
}

// Unmarshal reads the whole of data into the message that into points to.
func Unmarshal(format Format, data []byte, into any) error {
	return Read(format, bytes.NewReader(data), int64(len(data)), Bounds{}, into)
}

const (
	// SegmentHeader names shared memory that the client has lent.
	SegmentHeader = "Hopfeed-Segment"
	// SegmentBytesHeader says how much of it a reply takes, or the rows of a call to a table.
	SegmentBytesHeader = "Hopfeed-Segment-Bytes"
)
