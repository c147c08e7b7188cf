//go:build !linux || tenure_posix

package leakhttp_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/leakhttp"
)

func TestPagesSayWhatNeedsLinux(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	h := new(leakhttp.Handler)
	assert.Regexp(t, `(?s)allocated\n.*  Go\n.*the RSS, stacks and mappings were not measured, because that needs Linux`, get(h, "/memory").Body.String())
	assert.Contains(t, get(h, "/watch?seconds=0.01").Body.String(), "not checked, because they need Linux: c-heap")
}
