package sim_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure/tenure/lifecycle"
)

const hasWorkers = false

// Only workers are made to leak or to crash.

func leak(string) error { return nil }
func abort()            {}

var serving map[string]func([]string)

func TestWorkersAreRefusedWithTheRemedy(t *testing.T) {
	s := checked(t)
	_, err := walker.Start(t.Context(), s, 4, settings{}, workers(2))
	assert.ErrorIs(t, err, errors.ErrUnsupported)
	assert.ErrorContains(t, err, "without the option Workers")
	lifecycle.AssertEmpty(t, s)
}
