package npy

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A scanner reads the part of Python's literal syntax that headers use. Its
// first error sticks, and ends every loop.
type scanner struct {
	rest   string
	err    error
	latin1 bool // says that the text is not UTF-8, as before version 3.0
}

func (s *scanner) fail(want string) {
	if s.err == nil {
		s.err = fmt.Errorf("expected %s at %.20q", want, s.rest)
	}
	s.rest = ""
}

func (s *scanner) skipSpace() { s.rest = strings.TrimLeft(s.rest, " \t\r\n") }

func (s *scanner) accept(token string) (found bool) {
	s.skipSpace()
	s.rest, found = strings.CutPrefix(s.rest, token)
	return found
}

func (s *scanner) expect(token string) {
	if !s.accept(token) {
		s.fail(token)
	}
}

// items calls item for each element up to the closing token, and reports whether
// the last was followed by a comma.
func (s *scanner) items(closing string, item func()) (comma bool) {
	for s.err == nil && !s.accept(closing) {
		item()
		if comma = s.accept(","); !comma {
			s.expect(closing)
			break
		}
	}
	return comma
}

func (s *scanner) text() string {
	s.accept("u") // Python 2 begins a Unicode string with this.
	for _, quote := range []string{"'", `"`} {
		if !s.accept(quote) {
			continue
		}
		var text []rune
		for !strings.HasPrefix(s.rest, quote) {
			r, _, rest, err := strconv.UnquoteChar(s.rest, quote[0])
			if err != nil {
				s.fail("the end of a string")
				return ""
			}
			if s.latin1 && s.rest[0] >= utf8.RuneSelf {
				r, rest = rune(s.rest[0]), s.rest[1:]
			}
			text, s.rest = append(text, r), rest
		}
		s.rest = s.rest[1:]
		return string(text)
	}
	s.fail("a string")
	return ""
}

func (s *scanner) shape() (shape []int) {
	s.expect("(")
	comma := s.items(")", func() { shape = append(shape, s.length()) })
	if len(shape) == 1 && !comma || len(shape) > MaxDims {
		s.fail("a tuple of up to 64 lengths")
	}
	return shape
}

// dtype reads a type's name, or the list of a record's fields.
func (s *scanner) dtype(depth int) (d DType) {
	const deepest = 32
	if depth < deepest && s.accept("[") {
		d.Kind = kindRecord
		names := map[string]bool{}
		s.items("]", func() {
			f := s.field(depth)
			size := float64(f.Type.Size) // The product could overflow an int.
			for _, n := range f.Shape {
				size *= float64(n)
			}
			s.checkItem(float64(d.Size) + size)
			f.Offset, d.Size = d.Size, d.Size+int(size)
			if names[f.Name] {
				s.fail("a field with a name of its own")
			}
			if f.Name != "" || f.Type.Kind != kindVoid { // Otherwise it is padding.
				d.Fields, names[f.Name] = append(d.Fields, f), true
			}
		})
		return d
	}
	before := *s
	d, ok := parseType(s.text())
	if !ok && s.err == nil {
		*s = before
		s.fail("a type")
	}
	s.checkItem(float64(d.Size))
	return d
}

var errHugeItem = fmt.Errorf("one element of it is above the limit of %d MiB; save its large fields as arrays of their own", maxItem>>20)

func (s *scanner) checkItem(size float64) {
	if !(size <= maxItem) && s.err == nil { // It may be a NaN.
		s.err = errHugeItem
	}
}

// field reads a name or a title with a name, a type, and perhaps a shape.
func (s *scanner) field(depth int) (f Field) {
	s.expect("(")
	if s.accept("(") {
		s.items(")", func() { f.Name = s.text() })
	} else {
		f.Name = s.text()
	}
	s.expect(",")
	f.Type = s.dtype(depth + 1)
	if s.accept(",") && !strings.HasPrefix(strings.TrimSpace(s.rest), ")") {
		f.Shape = s.shape()
		s.accept(",")
	}
	s.expect(")")
	return f
}

func (s *scanner) length() int {
	s.skipSpace()
	rest := strings.TrimLeft(s.rest, "0123456789")
	digits := s.rest[:len(s.rest)-len(rest)]
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || n > 0 && digits[0] == '0' { // Python 2 would read that as octal
		s.fail("a length")
		return 0
	}
	if n > math.MaxInt && s.err == nil {
		s.err = errTooLong
	}
	s.rest = strings.TrimPrefix(rest, "L") // Python 2 ends a long with this.
	return int(n)
}

// errTooLong is about a sound header, which a 32-bit program cannot use.
var errTooLong = errors.New("one of its axes is longer than can be addressed; open it in a 64-bit program")

var errKeys = errors.New("it must have the keys descr, fortran_order and shape, once each")

func parseDict(text string, latin1 bool) (h Header, err error) {
	s, seen := &scanner{rest: text, latin1: latin1}, map[string]bool{}
	s.expect("{")
	s.items("}", func() {
		key := s.text()
		s.expect(":")
		switch {
		case s.err != nil:
		case seen[key]:
			s.err = errKeys
		case key == "descr":
			h.Type = s.dtype(0)
		case key == "fortran_order":
			h.Fortran = s.accept("True")
			if !h.Fortran {
				s.expect("False")
			}
		case key == "shape":
			h.Shape = s.shape()
		default:
			s.err = errKeys
		}
		seen[key] = true
	})
	s.skipSpace()
	if s.rest != "" {
		s.fail("the end")
	}
	if s.err == nil && len(seen) != 3 {
		return Header{}, errKeys
	}
	return h, s.err
}
