//go:build linux || darwin || windows

package proc_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle/proc"
)

func TestNilAndZeroValuesGiveAnErrorOrNothing(t *testing.T) {
	testenv.CallUnmade[proc.Process](t, os.Kill)
	testenv.CallUnmade[proc.ExitError](t)
	testenv.CallEveryMethod(t, new(proc.Service), os.Kill)
	var none *proc.Service
	_, err := none.Dial(t.Context())
	assert.ErrorIs(t, err, fs.ErrInvalid)
	assert.Nil(t, none.Addr())
}

func TestWaitHearsOfOutputThatCloseHasDropped(t *testing.T) {
	if !testenv.Aside(t) {
		return
	}
	r, out := newRig(t), testenv.NewBlockedWriter()
	defer out.Unblock()
	cmd := program("abandon")
	cmd.Stdout = out
	p := r.start(cmd)
	testenv.Until(t, "it exits", func() bool { return !alive(p.Pid()) })
	assert.Equal(t, 1, strings.Count(fmt.Sprint(p.Close()), "output was dropped"))
	testenv.Recv(t, p.Done())
	assert.ErrorContains(t, p.Wait(t.Context()), "output was dropped")
}

func TestServiceWithNoReadyCheckDoesNotStartOnceItsContextHasEnded(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := newRig(t).service(ctx, program("sleep"), proc.PlainGroup())
	assert.ErrorIs(t, err, context.Canceled)
}

func TestProcessesMadeOutsideABubbleWorkInsideAndAfter(t *testing.T) {
	eachMode(t, func(r rig) {
		testenv.Native(r)
		svc := testenv.Must(r.service(r.Context(), testenv.Command("socket server")))
		killed := r.start(program("sleep"))
		stubborn, _ := r.startAndRead(program("stubborn"), proc.Grace(time.Millisecond))
		var done <-chan struct{}
		synctest.Test(r.T, func(t *testing.T) {
			done = svc.Done()
			assert.NoError(t, answers(t.Context(), svc))
			assert.NoError(t, killed.Signal(os.Kill))
			assert.ErrorContains(t, killed.Wait(t.Context()), "signal 9")
			<-killed.Done()
			assert.NoError(t, stubborn.Close())
		})
		assert.NoError(r, answers(r.Context(), svc))
		assert.NoError(r, svc.Close())
		testenv.Recv(r, done)
	})
}

func TestProcessMadeInABubbleEndsInIt(t *testing.T) {
	eachMode(t, func(r rig) {
		synctest.Test(r.T, func(t *testing.T) {
			p, _ := r.startAndRead(program("stubborn"), proc.Grace(time.Millisecond))
			assert.NoError(t, p.Close())
		})
	})
}
