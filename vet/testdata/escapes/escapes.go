package escapes

import (
	"bytes"
	"sync"
	"unsafe"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/pool"
	"github.com/tenure/tenure/mmap"
	"github.com/tenure/tenure/shm"
)

type state struct {
	n        int
	array    [3]float64
	position []float64
	names    []string
}

type wrapper struct {
	ref  *lifecycle.Ref[*state]
	kept *state
}

func (w *wrapper) outer(lease pool.Lease[*state]) (n *int, view []float64) {
	w.ref.Use(func(s *state) error {
		w.kept = s        // want "only inside the Use on line 27 escapes through w.kept"
		n = &s.n          // want "escapes through n"
		view = s.array[:] // want "escapes through view"
		view = s.position // want "escapes through view"
		return nil
	})
	keep := func(s *state) error {
		alias := s
		func() { w.kept = alias }() // want "escapes through w.kept"
		return nil
	}
	lease.Use(keep)
	return
}

func elsewhere[T any](a *shm.Array[T], out chan []T, byName map[string]*T) (all [][]T, later func() T) {
	a.Use(func(data []T) error {
		data = data[1:]
		out <- data[:2]                     // want "a channel"
		go func() { _ = data[0] }()         // want "a goroutine"
		go clear(data)                      // want "a goroutine"
		byName["x"] = &data[0]              // want "escapes through byName"
		all = append(all, data)             // want "escapes through all"
		later = func() T { return data[0] } // want "escapes through later"
		return nil
	})
	return
}

func (w *wrapper) results() {
	lifecycle.Call(w.ref, func(s *state) (*state, error) { return s, nil })                      // want "the result"
	lifecycle.Call(w.ref, func(s *state) (wrapper, error) { return wrapper{kept: s}, nil })      // want "the result"
	lifecycle.Call(w.ref, func(s *state) ([]int, error) { return unsafe.Slice(&s.n, 1), nil })   // want "the result"
	lifecycle.Call[*state, *int](w.ref, func(s *state) (n *int, err error) { n = &s.n; return }) // want "the result"
}

func eitherHalf(m *mmap.Mapping, first bool) (out []byte) {
	m.Use(func(b []byte) error {
		half := b[4:]
		if first {
			half = b[:4]
		}
		out = half // want "escapes through out"
		return nil
	})
	return out
}

func copies(m *mmap.Mapping) (text string, out []byte, first byte, head [4]byte, size int) {
	m.Use(func(b []byte) error {
		text, first, head, size = string(b), b[0], [4]byte(b), len(b)
		out = bytes.Clone(b)
		out = append(out, b...)
		out = append(b[:0:0], b...)
		copy(out, b)
		return nil
	})
	m.Use(func(b []byte) error {
		b = bytes.Clone(b)
		out = b
		return nil
	})
	return
}

func awaited(m *mmap.Mapping) error {
	return m.Use(func(b []byte) error {
		var group sync.WaitGroup
		defer group.Wait()
		group.Go(func() { clear(b) })
		return nil
	})
}

func (w *wrapper) innocent(id *lifecycle.Ref[int]) (n int, copied state, names []string, part *lifecycle.Ref[*int]) {
	id.Use(func(v int) error { n = v; return nil })
	w.ref.Use(func(s *state) error {
		n, copied, names = s.n, *s, s.names
		part = lifecycle.Part(w.ref, &s.n)
		local := wrapper{kept: s}
		local.kept = s
		w.kept = s
		defer func() { w.kept = nil }()
		return nil
	})
	inner, _ := lifecycle.Call(w.ref, func(s *state) (*int, error) { return &s.n, nil })
	part = lifecycle.Part(w.ref, inner)
	return
}

func (w *wrapper) dependent(s *lifecycle.Scope) (*lifecycle.Ref[*wrapper], error) {
	return lifecycle.Acquire(s, "x", func() (*wrapper, error) {
		return lifecycle.Call(w.ref, func(s *state) (*wrapper, error) { return &wrapper{kept: s}, nil })
	}, func(*wrapper) error { return nil }, lifecycle.DependsOn(w.ref.Handle()))
}

func consumed(r *lifecycle.Ref[*state]) (*state, error) {
	return lifecycle.Call(r, func(s *state) (*state, error) { return s, r.Handle().Detach() })
}
