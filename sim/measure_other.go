//go:build !linux && !darwin

package sim

import (
	"errors"

	"github.com/tenure/tenure/lifecycle"
)

// There are no workers here to measure.

const measuringRemedy = "leave that option out"

func measure(int, lifecycle.Usage) (reading, error) { return reading{}, errors.ErrUnsupported }
