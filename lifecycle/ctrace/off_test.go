//go:build !cgo || !linux || asan || msan || tenure_posix

package ctrace_test

import (
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/ctrace"
)

func TestCheckSaysThatItIsOff(t *testing.T) {
	assert.Contains(t, lifecycle.StartCheck().Finish().String(), "note: ctrace is off")
}

func TestProfileSaysThatItIsOff(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	ctrace.SetProfileRate(1)
	err := ctrace.WriteHeapProfile(io.Discard)
	assert.ErrorIs(t, err, errors.ErrUnsupported)
	assert.ErrorContains(t, err, "it needs cgo on Linux")
}
