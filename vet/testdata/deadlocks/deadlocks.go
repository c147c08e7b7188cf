package deadlocks

import (
	"context"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/pool"
	"github.com/tenure/tenure/mmap"
)

type wrapper struct{ ref, other *lifecycle.Ref[int] }

func (w *wrapper) own() {
	w.ref.Use(func(int) error {
		return w.ref.Close() // want "Close waits for the Use on line 14"
	})
	alias := w.ref
	lifecycle.Call(alias, func(int) (int, error) {
		defer func() { w.ref.Handle().Close() }() // want "waits for the Call"
		return 0, w.other.Use(func(int) error {
			return alias.Close() // want "waits for the Call"
		})
	})
}

func above(s *lifecycle.Scope, p *pool.Pool[int]) {
	m, _ := mmap.Anonymous(s.Child("x"), 8)
	child := s.Child("x")
	lease, _ := p.Get(context.Background(), child)
	m.Use(func([]byte) error {
		return s.Close() // want "waits for the Use"
	})
	lease.Use(func(int) error {
		p.Close()              // want "waits for the Use"
		s.Close()              // want "waits for the Use"
		return lease.Discard() // want "Discard waits"
	})
}

func parts(whole *lifecycle.Ref[int]) {
	part := lifecycle.Part(whole, 1)
	part.Use(func(int) error {
		part.Close()
		return whole.Close() // want "waits for the Use"
	})
}

func (w *wrapper) loaned() error {
	loan, err := w.ref.Borrow()
	if err != nil {
		return w.ref.Close()
	}
	defer loan.Return()
	return w.ref.Close() // want "waits for ever for the loan made on line 49"
}

func (w *wrapper) wrongOrder() {
	loan, _ := w.ref.Borrow()
	defer loan.Return()
	defer w.ref.Close() // want "waits for ever"
}

func (w *wrapper) rightOrder() {
	loan, _ := w.ref.Borrow()
	defer w.ref.Close()
	defer loan.Return()
	other, _ := w.other.Borrow()
	other.Return()
	w.other.Close()
}

func (w *wrapper) innocent(s *lifecycle.Scope) (later func() error) {
	w.ref.Use(func(int) error {
		go w.ref.Close()
		go func() { w.ref.Close() }()
		later = func() error { return w.ref.Close() }
		s.Close()
		return w.other.Close()
	})
	w.ref.Close()
	return later
}

func (w *wrapper) methodValue() {
	finish := w.ref.Close
	w.ref.Use(func(int) error { return finish() }) // want "waits for the Use"
}

func handedOver(child, parent *lifecycle.Ref[int]) {
	child.Use(func(int) error {
		lifecycle.HandOver(child, parent)
		return child.Close()
	})
}
