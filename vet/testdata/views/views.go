package views

import (
	"slices"

	"github.com/tenure/tenure/arena"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/mmap"
	"github.com/tenure/tenure/shm"
)

type holder struct {
	array *shm.Array[int]
	data  []int
}

func closed(m *mmap.Mapping) byte {
	b := m.Bytes()
	m.Close()
	return b[0] // want "memory from Bytes on line 18 is used after the Close on line 19"
}

func (h *holder) fields(early bool) {
	h.data = h.array.Data()
	if early {
		h.array.Close()
	}
	h.data[0] = 1 // want "used after the Close"
}

func derived[T any](a *shm.Array[T]) T {
	row, _ := a.View(1)
	tail := row[1:]
	p := &tail[0]
	alias := a
	alias.Handle().Close()
	return *p // want "from View"
}

func grandparent(s *lifecycle.Scope) {
	child := s.Child("x")
	m, _ := mmap.Anonymous(child, 8)
	words, _ := mmap.View[int](m)
	s.Close()
	for _, w := range words { // want "used after the Close"
		print(w)
	}
}

func nextPass(a *arena.Arena) {
	buffer, _ := arena.Slice[int](a, 4)
	for range 3 {
		buffer[0]++ // want "used after the Reset"
		a.Reset()
	}
}

func rewound(a *arena.Arena) int {
	before, _ := arena.Alloc[int](a)
	mark := a.Mark()
	after, _ := arena.Alloc[int](a)
	a.Rewind(mark)
	return *before + *after // want "from Alloc on line 61 is used after the Rewind"
}

func returned(s *lifecycle.Scope) []byte {
	m, _ := mmap.Anonymous(s, 8)
	defer m.Close()
	return m.Bytes()[:4] // want "returned past the deferred Close on line 68"
}

func named() (data []int, err error) {
	s := lifecycle.NewScope("x")
	defer s.CloseInto(&err)
	a, _ := shm.NewArray[int](s, shm.Shape{4})
	data = a.Data()
	return // want "returned past the deferred CloseInto"
}

func inStruct(a *shm.Array[int]) *holder {
	defer func() { a.Close() }()
	h := &holder{data: a.Data()}
	return h // want "returned past"
}

func pastRun(s *lifecycle.Scope) int {
	var data []int
	s.Run("x", func(s *lifecycle.Scope) error {
		a, err := shm.NewArray[int](s, shm.Shape{4})
		data = a.Data()
		return err
	})
	return data[0] // want "used after the Run"
}

func pastLoan(r *lifecycle.Ref[*int]) int {
	loan, _ := r.Borrow()
	p := loan.Value
	loan.Return()
	return *p // want "used after the Return"
}

func must[T any](v T, _ error) T { return v }

func unchecked(s *lifecycle.Scope) int {
	a := must(arena.New(s))
	n := must(arena.Alloc[int](a))
	s.Close()
	return *n // want "used after the Close"
}

func captured(m *mmap.Mapping) byte {
	b := m.Bytes()
	first := func() byte { return b[0] }
	m.Close()
	return first() // want "used after the Close"
}

func inField(a *shm.Array[int]) holder {
	defer a.Close()
	var h holder
	h.data = a.Data()
	return h // want "returned past"
}

func copiedOnTheWayOut(m *mmap.Mapping) (b []byte) {
	defer m.Close()
	defer func() { b = slices.Clone(b) }()
	return m.Bytes()
}

func copied(m, other *mmap.Mapping) ([]byte, string, byte, int) {
	b := m.Bytes()
	other.Close()
	text, first, whole := string(b), b[0], b
	b = slices.Clone(b)
	m.Close()
	return b, text, first, len(whole)
}

func eachPass(a *arena.Arena) {
	for range 3 {
		buffer, _ := arena.Slice[int](a, 4)
		buffer[0]++
		a.Reset()
	}
}

func leaves(m *mmap.Mapping, bad bool) []byte {
	b := m.Bytes()
	if bad {
		m.Close()
		return nil
	}
	return b
}

func rollback(m *mmap.Mapping) (b []byte, err error) {
	defer func() {
		if err != nil {
			m.Close()
		}
	}()
	defer func() {
		if err == nil {
			return
		}
		m.Close()
	}()
	return m.Bytes(), nil
}

func movedOut(parent *lifecycle.Scope) []byte {
	s := parent.Child("x")
	defer s.Close()
	m, _ := mmap.Anonymous(s, 8)
	m.Handle().MoveTo(parent)
	return m.Bytes()
}

func swapped(m, next *mmap.Mapping) byte {
	old := m
	m = next
	b := m.Bytes()
	old.Close()
	return b[0]
}

func eitherOr(m *mmap.Mapping, done bool) {
	b := m.Bytes()
	if done {
		m.Close()
	}
	if !done {
		b[0] = 1
	}
}
