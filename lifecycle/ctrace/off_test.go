//go:build !cgo || !linux || asan || msan

package ctrace_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure/tenure/lifecycle"
	_ "github.com/tenure/tenure/lifecycle/ctrace"
)

func TestCheckSaysThatItIsOff(t *testing.T) {
	assert.Contains(t, lifecycle.StartCheck().Finish().String(), "note: ctrace is off")
}
