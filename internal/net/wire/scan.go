package wire

import (
	"errors"
	"math"
	"strconv"
)

// Kind is the kind of a value.
type Kind uint8

// The kinds. A Reader that has failed sees only None.
const (
	None Kind = iota
	Null
	Bool
	Number
	String
	Binary
	List
	Object
)

func (k Kind) String() string {
	return [...]string{"nothing", "null", "true or false", "a number", "a string", "binary data", "a list", "an object"}[k]
}

// scanner cuts a body of one format into values. Apart from peek, each method expects the kind
// of value that peek has just announced.
type scanner interface {
	peek() (Kind, error)
	null() error
	boolean() (bool, error)
	number() (number, error)
	// length starts a string or binary data, which content then copies.
	length(kind Kind) (int, error)
	content(into []byte) error
	// open starts a list or an object, and returns its size if the format tells it, or else -1.
	open(kind Kind) (int, error)
	// more reports whether entry i follows, and consumes the end of the container if not.
	more(kind Kind, i, size int) (bool, error)
	afterKey() error
	// firstKey looks ahead at the first key of an object. It may return nothing for a long one.
	firstKey() []byte
	atEnd() bool
}

var errCutOff = errors.New("the body is cut off")

// number is a scalar as it was written: 64 bits, and how to take them.
type number struct {
	bits uint64
	form form
}

// form is ordered: a list takes the highest form among its numbers.
type form uint8

const (
	signed   form = iota
	unsigned      // above math.MaxInt64
	floating
)

func unsignedNumber(n uint64) number {
	if n > math.MaxInt64 {
		return number{n, unsigned}
	}
	return number{n, signed}
}

func floatNumber(f float64) number { return number{math.Float64bits(f), floating} }

func (n number) float() float64 {
	switch n.form {
	case signed:
		return float64(int64(n.bits))
	case unsigned:
		return float64(n.bits)
	default:
		return math.Float64frombits(n.bits)
	}
}

func (n number) String() string {
	switch n.form {
	case signed:
		return strconv.FormatInt(int64(n.bits), 10)
	case unsigned:
		return strconv.FormatUint(n.bits, 10)
	default:
		return strconv.FormatFloat(n.float(), 'g', -1, 64)
	}
}

// whole returns the bits of n as an integer between low and high. A float counts only where no
// other integer rounds to it.
func (n number) whole(low int64, high uint64) (uint64, error) {
	exact := n
	if n.form == floating {
		f := n.float()
		if f != math.Trunc(f) {
			return 0, errors.New(n.String() + " is not an integer")
		}
		if math.Abs(f) >= 1<<53 {
			return 0, errors.New(n.String() + " is out of range")
		}
		exact = number{uint64(int64(f)), signed}
	}
	if negative := exact.form == signed && int64(exact.bits) < 0; negative && int64(exact.bits) < low || !negative && exact.bits > high {
		return 0, errors.New(n.String() + " is out of range")
	}
	return exact.bits, nil
}
