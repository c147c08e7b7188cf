package samples

import (
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
)

func _(scope, s *lifecycle.Scope) (*shm.Array[float64], error) {
	// Here is a sample.
	return x, err
}

func _(scope *lifecycle.Scope) error {
	// Here is a sample.
	return err
}
