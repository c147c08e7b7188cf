//go:build darwin || (linux && tenure_posix)

package sim_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/sim"
)

var measurableLeaks = map[string]lifecycle.Usage{"descriptors": {FDs: 16}, "memory": {Bytes: 64 << 20}}

var countDescriptors = procfs.OpenFiles

func starve(int) { panic("only Linux can change the limits of another process") }

func TestLimitOnMappingsIsRefused(t *testing.T) {
	s := checked(t)
	_, err := walker.Start(t.Context(), s, 1, settings{}, workers(1), sim.RestartAbove(lifecycle.Usage{Mappings: 9}))
	assert.ErrorIs(t, err, errors.ErrUnsupported)
	assert.ErrorContains(t, err, "limit only FDs and Bytes")
	lifecycle.AssertEmpty(t, s)
}
