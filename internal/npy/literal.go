package npy

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A scanner reads the part of Python's literal syntax that headers use. Its
// first error sticks, and ends every loop.
type scanner struct {
	rest string
	err  error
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
	for _, quote := range []string{"'", `"`} {
		if s.accept(quote) {
			if text, rest, closed := strings.Cut(s.rest, quote); closed && !strings.Contains(text, `\`) {
				s.rest = rest
				return text
			}
			break
		}
	}
	s.fail("a string")
	return ""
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

func parseDict(text string) (h Header, err error) {
	s, seen, structured := &scanner{rest: text}, map[string]bool{}, false
	s.expect("{")
	s.items("}", func() {
		key := s.text()
		s.expect(":")
		switch {
		case s.err != nil:
		case seen[key]:
			s.err = errKeys
		case key == "descr" && s.accept("["):
			// Records are refused whatever else the header says.
			structured, s.err = true, errKeys
		case key == "descr":
			h.Descr = s.text()
			if h.Descr == "" {
				s.fail("a type")
			}
		case key == "fortran_order":
			h.Fortran = s.accept("True")
			if !h.Fortran {
				s.expect("False")
			}
		case key == "shape":
			s.expect("(")
			comma := s.items(")", func() { h.Shape = append(h.Shape, s.length()) })
			if len(h.Shape) == 1 && !comma || len(h.Shape) > MaxDims {
				s.fail("a tuple of up to 64 lengths")
			}
		default:
			s.err = errKeys
		}
		seen[key] = true
	})
	s.skipSpace()
	if s.rest != "" {
		s.fail("the end")
	}
	switch {
	case structured:
		return Header{}, nil
	case s.err == nil && len(seen) != 3:
		return Header{}, errKeys
	}
	return h, s.err
}
