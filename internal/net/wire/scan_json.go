package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
)

// jsonScanner reads JSON from memory. The standard library's tokens cost an allocation a number,
// and its decoder neither refuses repeated fields nor says where a body was cut off.
type jsonScanner struct {
	data []byte
	at   int
	text []byte // the string that length has started
}

func (s *jsonScanner) skipSpace() {
	for s.at < len(s.data) && (s.data[s.at] == ' ' || s.data[s.at] == '\n' || s.data[s.at] == '\t' || s.data[s.at] == '\r') {
		s.at++
	}
}

func (s *jsonScanner) unexpected() error {
	if s.at >= len(s.data) {
		return errCutOff
	}
	return fmt.Errorf("the body is not valid JSON: unexpected %q at byte %d", s.data[s.at:s.at+1], s.at)
}

func (s *jsonScanner) peek() (Kind, error) {
	if s.skipSpace(); s.at == len(s.data) {
		return None, errCutOff
	}
	switch c := s.data[s.at]; {
	case c == '-' || isDigit(c):
		return Number, nil
	case c == '"':
		return String, nil
	case c == '[':
		return List, nil
	case c == '{':
		return Object, nil
	case c == 't' || c == 'f':
		return Bool, nil
	case c == 'n':
		return Null, nil
	default:
		return None, s.unexpected()
	}
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func (s *jsonScanner) take(c byte) bool {
	found := s.at < len(s.data) && s.data[s.at] == c
	if found {
		s.at++
	}
	return found
}

func (s *jsonScanner) literal(word string) error {
	for i := range len(word) {
		if !s.take(word[i]) {
			return s.unexpected()
		}
	}
	return nil
}

func (s *jsonScanner) null() error { return s.literal("null") }

func (s *jsonScanner) boolean() (bool, error) {
	if s.data[s.at] == 't' {
		return true, s.literal("true")
	}
	return false, s.literal("false")
}

func (s *jsonScanner) digits() bool {
	start := s.at
	for s.at < len(s.data) && isDigit(s.data[s.at]) {
		s.at++
	}
	return s.at > start
}

func (s *jsonScanner) number() (number, error) {
	start := s.at
	s.take('-')
	valid := s.take('0') || s.digits()
	endOfInteger := s.at
	if valid && s.take('.') {
		valid = s.digits()
	}
	if valid && (s.take('e') || s.take('E')) {
		_ = s.take('+') || s.take('-')
		valid = s.digits()
	}
	if !valid {
		return number{}, s.unexpected()
	}
	text := s.data[start:s.at]
	if s.at == endOfInteger {
		if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			return number{uint64(n), signed}, nil
		}
		if n, err := strconv.ParseUint(string(text), 10, 64); err == nil {
			return unsignedNumber(n), nil
		}
		return number{}, fmt.Errorf("%.40s is out of range", text)
	}
	f, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return number{}, fmt.Errorf("%.40s is out of range", text)
	}
	return floatNumber(f), nil
}

func (s *jsonScanner) length(Kind) (int, error) {
	start := s.at
	for s.at++; !s.take('"'); s.at++ {
		if s.take('\\'); s.at >= len(s.data) || s.data[s.at] < ' ' {
			return 0, s.unexpected()
		}
	}
	if s.text = s.data[start+1 : s.at-1]; bytes.IndexByte(s.text, '\\') >= 0 {
		var unescaped string
		if err := json.Unmarshal(s.data[start:s.at], &unescaped); err != nil {
			return 0, fmt.Errorf("the body is not valid JSON: %w", err)
		}
		s.text = []byte(unescaped)
	}
	return len(s.text), nil
}

func (s *jsonScanner) content(into []byte) error {
	copy(into, s.text)
	return nil
}

func (s *jsonScanner) open(Kind) (int, error) {
	s.at++
	return -1, nil
}

func (s *jsonScanner) more(kind Kind, i, _ int) (bool, error) {
	s.skipSpace()
	switch {
	case kind == List && s.take(']'), kind == Object && s.take('}'):
		return false, nil
	case i == 0 || s.take(','):
		return true, nil
	default:
		return false, s.unexpected()
	}
}

func (s *jsonScanner) afterKey() error {
	s.skipSpace()
	return s.literal(":")
}

func (s *jsonScanner) firstKey() []byte {
	ahead := jsonScanner{data: s.data, at: s.at + 1}
	if kind, _ := ahead.peek(); kind == String {
		_, _ = ahead.length(String) // a bad key fails when it is read
	}
	return ahead.text
}

func (s *jsonScanner) atEnd() bool {
	s.skipSpace()
	return s.at == len(s.data)
}
