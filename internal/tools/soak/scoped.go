//go:build cgo

package main

import (
	"errors"
	"math/rand/v2"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/scoped"
)

func init() { mix = append(mix, kind{5000, (*world).cValues}) }

func (w *world) cValues(s *lifecycle.Scope, random *rand.Rand) error {
	_, stringErr := scoped.CString[byte](s, "a name")
	_, mallocErr := scoped.Malloc[float64](s, random.IntN(1000))
	_, handleErr := scoped.Handle(s, make([]byte, 1000))
	return errors.Join(stringErr, mallocErr, handleErr, scoped.Pin(s, new([1000]byte)))
}
