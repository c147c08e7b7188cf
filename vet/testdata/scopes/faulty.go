package scopes

import (
	"errors"
	"iter"

	lc "github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/mmap"
)

func never() {
	s := lc.NewScope("x") // want "neither closed nor handed on: it is lost when the function ends on line 14; defer s.Close"
	s.Child("y")
}

func dropped() {
	lc.NewScope("x")                     // want "not kept in a variable"
	_ = lc.NewScope("x", lc.OnThread())  // want "not kept in a variable"
	mmap.Anonymous(lc.NewScope("x"), 10) // want "not kept in a variable"
}

func early() error {
	var s = lc.NewScope("x") // want "lost at the return on line 25"
	if _, err := mmap.Open(s, "f"); err != nil {
		return err
	}
	return s.Close()
}

func aliased(b bool) {
	s := lc.NewScope("x") // want "neither closed"
	t := s
	if b {
		t.Close()
	}
}

func switched(n int) {
	s := lc.NewScope("x") // want "neither closed"
	switch n {
	case 0:
		s.Close()
	case 1:
	default:
		s.Close()
	}
}

func selected(out chan *lc.Scope, done chan int) {
	s := lc.NewScope("x") // want "neither closed"
	select {
	case out <- s:
	case <-done:
	}
}

func labelled(rows [][]int) {
outer:
	for _, row := range rows {
		s := lc.NewScope("x") // want "neither closed"
		for _, n := range row {
			if n < 0 {
				break outer
			}
		}
		s.Close()
	}
}

func forever(next func() bool) {
	for {
		s := lc.NewScope("x") // want "the loop goes round"
		if next() {
			continue
		}
		s.Close()
	}
}

func named(bad bool) (s *lc.Scope, err error) {
	s = lc.NewScope("x") // want "neither closed"
	if bad {
		return nil, errors.New("bad")
	}
	return
}

func overwritten() {
	s := lc.NewScope("x") // want "overwritten"
	s = lc.NewScope("y")
	s.Close()
}

var inClosure = func() {
	s := lc.NewScope("x") // want "neither closed"
	func() { s.Child("y") }()
}

func iterated[T comparable](all iter.Seq[T], stop T) {
	s := lc.NewScope("x") // want "neither closed"
	for v := range all {
		if v == stop {
			return
		}
	}
	s.Close()
}

func fill(s *lc.Scope) { mmap.Anonymous(s, 10) }

func lent() {
	s := lc.NewScope("x") // want "neither closed"
	fill(s)
}

func excuseCoversOneLine() {
	lc.NewScope("x") //tenurevet:ignore This one is meant.
	lc.NewScope("y") // want "neither closed"
}
