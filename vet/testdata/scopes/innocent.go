package scopes

import (
	"io"
	"log"
	"os"
	"testing"

	. "github.com/tenure/tenure/lifecycle"
)

var global = NewScope("x")

type server struct{ scope *Scope }

func owned(t *testing.T, parent *Scope, options ...ScopeOption) {
	parent.Child("x")
	NewTestScope(t).Path()
	NewScope("x", Permanent()).Path()
	NewScope("x", options...).Path()
}

func deferred(t *testing.T) (err error) {
	a, b, c, d := NewScope("a"), NewScope("b"), NewScope("c"), NewScope("d")
	defer a.Close()
	defer b.CloseInto(&err)
	defer func() { err = c.Close() }()
	t.Cleanup(func() { d.Close() })
	return nil
}

func (v *server) keep(s *Scope) { v.scope = s }

func handedOn(n int, v *server, parent *Scope, unknown func(*Scope)) any {
	s := NewScope("x")
	switch n {
	case 0:
		return &server{s}
	case 1:
		v.keep(s)
	case 2:
		parent.Add("x", s)
	case 3:
		s.Handle().MoveTo(parent)
	case 4:
		return s.Close
	case 5:
		unknown(s)
	case 6:
		var closer io.Closer = s
		closer.Close()
	default:
		global = s
	}
	return nil
}

func die() { log.Fatal("dead") }

func fatal(t testing.TB, n int) {
	s := NewScope("x")
	switch n {
	case 0:
		panic(n)
	case 1:
		os.Exit(1)
	case 2:
		log.Fatalf("%d", n)
	case 3:
		t.Fatal(n)
	case 4:
		die()
	default:
		s.Close()
	}
}

func lazily(b bool) {
	var s *Scope
	if b {
		s = NewScope("x")
	}
	if s != nil {
		s.Close()
	}
}

func twiceTested(own bool, s *Scope) {
	if own {
		s = NewScope("x")
	}
	s.Path()
	if own {
		s.Close()
	}
}

func flagged(s *Scope) {
	own := false
	if s == nil {
		s, own = NewScope("x"), true
	}
	if own {
		s.Close()
	}
}

func armedFirst() {
	var s *Scope
	defer func() { s.Close() }()
	s = NewScope("x")
}

func rolling(n int) {
	s := NewScope("x")
	for range n {
		s.Close()
		s = NewScope("x")
	}
	s.Close()
}

func serves() {
	s := NewScope("x")
	for {
		s.Path()
	}
}

func excused() {
	//tenurevet:ignore This one is meant.
	NewScope("x")
}
