//go:build !linux && !darwin

package worker_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm/worker"
)

func TestWorkersAreRefusedWithTheRemedy(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	s := lifecycle.NewTestScope(t)
	_, alone := worker.Start(s)
	_, team := worker.StartTeam(s, 2)
	for _, err := range []error{alone, team} {
		assert.ErrorIs(t, err, errors.ErrUnsupported)
		assert.ErrorContains(t, err, "in this process")
	}
	lifecycle.AssertEmpty(t, s)
}
