package wire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// packScanner reads MessagePack as it arrives, so that arrays go from the socket straight to
// their place. It believes no length beyond the bytes that remain.
type packScanner struct {
	body    io.LimitedReader
	in      *bufio.Reader
	decoder *msgpack.Decoder
	code    byte // the first byte of the value that peek saw
}

var packScanners = sync.Pool{New: func() any {
	s := new(packScanner)
	s.in = bufio.NewReader(&s.body)
	s.decoder = msgpack.NewDecoder(s.in)
	return s
}}

func (s *packScanner) reset(body io.Reader, size int64) {
	s.body = io.LimitedReader{R: body, N: size}
	s.in.Reset(&s.body)
}

func (s *packScanner) remaining() int64 { return s.body.N + int64(s.in.Buffered()) }

func (s *packScanner) peek() (Kind, error) {
	var err error
	if s.code, err = s.decoder.PeekCode(); err != nil {
		return None, err
	}
	switch c := s.code; {
	case msgpcode.IsFixedNum(c), c >= msgpcode.Float && c <= msgpcode.Int64:
		return Number, nil
	case msgpcode.IsString(c):
		return String, nil
	case msgpcode.IsBin(c):
		return Binary, nil
	case msgpcode.IsFixedArray(c), c == msgpcode.Array16, c == msgpcode.Array32:
		return List, nil
	case msgpcode.IsFixedMap(c), c == msgpcode.Map16, c == msgpcode.Map32:
		return Object, nil
	case c == msgpcode.True, c == msgpcode.False:
		return Bool, nil
	case c == msgpcode.Nil:
		return Null, nil
	default:
		return None, fmt.Errorf("MessagePack type 0x%02x has no meaning here", c)
	}
}

func (s *packScanner) null() error { return s.decoder.DecodeNil() }

func (s *packScanner) boolean() (bool, error) { return s.decoder.DecodeBool() }

func (s *packScanner) number() (number, error) {
	switch s.code {
	case msgpcode.Float, msgpcode.Double:
		f, err := s.decoder.DecodeFloat64()
		return floatNumber(f), err
	case msgpcode.Uint64: // which DecodeInt64 would wrap
		n, err := s.decoder.DecodeUint64()
		return unsignedNumber(n), err
	default:
		n, err := s.decoder.DecodeInt64()
		return number{uint64(n), signed}, err
	}
}

func (s *packScanner) believable(n int, err error) (int, error) {
	if err == nil && (n < 0 || int64(n) > s.remaining()) {
		err = errCutOff
	}
	return n, err
}

func (s *packScanner) length(Kind) (int, error) { return s.believable(s.decoder.DecodeBytesLen()) }

func (s *packScanner) content(into []byte) error { return s.decoder.ReadFull(into) }

func (s *packScanner) open(kind Kind) (int, error) {
	// The size reserves no memory, so a body that is cut off fails at the entry where it ends.
	decode := s.decoder.DecodeMapLen
	if kind == List {
		decode = s.decoder.DecodeArrayLen
	}
	size, err := decode()
	if err == nil && size < 0 {
		err = errors.New("the size is out of range")
	}
	return size, err
}

func (s *packScanner) more(_ Kind, i, size int) (bool, error) { return i < size, nil }

func (s *packScanner) afterKey() error { return nil }

func (s *packScanner) firstKey() []byte {
	ahead, _ := s.in.Peek(16)
	in := bytes.NewReader(ahead)
	decoder := msgpack.NewDecoder(in)
	if size, _ := decoder.DecodeMapLen(); size <= 0 {
		return nil
	}
	if n, _ := decoder.DecodeBytesLen(); n > 0 && n <= in.Len() {
		return ahead[len(ahead)-in.Len():][:n]
	}
	return nil
}

func (s *packScanner) atEnd() bool { return s.remaining() == 0 }
