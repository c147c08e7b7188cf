//go:build linux || darwin || windows

package shm_test

import (
	"net"
	"testing"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
)

func TestNilAndZeroArrayGiveAnErrorOrNothing(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	testenv.CallUnmade[shm.Array[int]](t, lifecycle.NewTestScope(t), new(net.UnixConn))
}
