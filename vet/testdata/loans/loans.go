package loans

import (
	"errors"

	"github.com/tenure/tenure/lifecycle"
)

type (
	ref     = lifecycle.Ref[*int]
	loan    = lifecycle.Loan[*int]
	wrapper struct {
		ref  *ref
		loan loan
	}
)

func never[T any](r *lifecycle.Ref[T]) (v T, err error) {
	l, err := r.Borrow() // want "loan is not returned.* return on line 23; defer l.Return"
	if err != nil {
		return v, err
	}
	return l.Value, nil
}

func (w *wrapper) second(other *ref) error {
	a, err := w.ref.Borrow() // want "not returned"
	if err != nil {
		return err
	}
	b, err := other.Borrow()
	if err != nil {
		return err
	}
	defer a.Return()
	defer b.Return()
	return nil
}

func dropped(r *ref) error {
	_, err := r.Borrow() // want "not returned"
	return err
}

func inInit(r *ref) {
	if l, err := r.Borrow(); err == nil { // want "not returned"
		*l.Value = 1
	}
}

func byValue(l loan)    { l.Return() }
func byPointer(l *loan) { l.Return() }

func copied(r *ref, w *wrapper) {
	l, _ := r.Borrow()
	defer l.Return()
	other := l // want "loan is copied"
	other.Return()
	byValue(l) // want "loan is copied"
	w.loan = l // want "loan is copied"
}

func errorShapes(r *ref) error {
	a, err := r.Borrow()
	switch {
	case errors.Is(err, lifecycle.ErrClosed):
		return nil
	case nil != err:
		return err
	}
	a.Return()
	b, err := r.Borrow()
	switch err {
	case nil:
		b.Return()
	}
	if c, err := r.Borrow(); err == nil {
		defer c.Return()
	}
	d, err := r.Borrow()
	if ok := err == nil; !ok {
		return err
	}
	byPointer(&d)
	return nil
}

func moved(r *ref) (loan, error) {
	l, err := r.Borrow()
	if err != nil {
		return loan{}, err
	}
	return l, nil
}

func (w *wrapper) forwarded() (loan, error) { return w.ref.Borrow() }

func (w *wrapper) stored() (err error) {
	w.loan, err = w.ref.Borrow()
	return err
}

func many(refs []*ref) {
	var loans []loan
	for _, r := range refs {
		l, err := r.Borrow()
		if err != nil {
			continue
		}
		loans = append(loans, l)
	}
	for i := range loans {
		loans[i].Return()
	}
}
