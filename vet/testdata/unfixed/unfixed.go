// Each of these is a mistake whose usual fix would do harm.
package unfixed

import (
	"sync"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
)

func workers(s *lifecycle.Scope, n int) {
	var wg sync.WaitGroup
	for range n {
		a, _ := shm.NewArray[byte](s, shm.Shape{4})
		defer a.Close() // want "runs only when the function returns"
		data := a.Data()
		wg.Go(func() { data[0] = 1 })
	}
	wg.Wait()
}

func locks(s *lifecycle.Scope, all []sync.Mutex) {
	for i := range all {
		all[i].Lock()
		defer all[i].Unlock()
		child := s.Child("child")
		defer child.Close() // want "runs only when the function returns"
	}
}

func lentToAGoroutine(r *lifecycle.Ref[*int]) {
	loan, _ := r.Borrow() // want "the loan is not returned"
	p := loan.Value
	go func() { *p = 1 }()
}

func closedUnderTheLoan(r *lifecycle.Ref[*int]) error {
	loan, _ := r.Borrow() // want "the loan is not returned"
	*loan.Value = 1
	return r.Close() // want "."
}
