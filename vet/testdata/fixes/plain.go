package fixes

import (
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/mmap"
)

func scope() {
	s := lifecycle.NewScope("x") // The comment stays here.
	s.Path()
}

func loan(r *lifecycle.Ref[int]) error {
	l, err := r.Borrow()
	if err != nil {
		return err
	}
	print(l.Value)
	return nil
}

func copied(l *lifecycle.Loan[int]) {
	other := *l
	other.Return()
}

func loop(s *lifecycle.Scope) {
	for range 3 {
		a, b := s.Child("a"), s.Child("b")
		defer a.Close()
		defer b.Close()
	}
}

func escape(m *mmap.Mapping) (out []byte) {
	m.Use(func(b []byte) error { out = b[1:]; return nil })
	return out
}

func view(m *mmap.Mapping) []byte {
	defer m.Close()
	return m.Bytes()
}
