package futex

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// A simulation is a history with a clock of its own.
type simulation struct {
	history
	now time.Duration
}

// wait plans one that begins after some work.
func (r *simulation) wait(work time.Duration) spinMode {
	r.now += work
	return r.plan(r.now)
}

// yieldLate reports whether to go on yielding.
func (r *simulation) yieldLate(took time.Duration) bool {
	r.now += took
	r.waitedUntil(r.now)
	return r.yielded(r.now-took, r.now)
}

func TestWaitAfterLongWorkDoesNotSpinButOneAfterALongWaitDoes(t *testing.T) {
	var r simulation
	assert.Equal(t, notAtAll, r.wait(2*time.Millisecond))
	r.now += time.Hour
	r.waitedUntil(r.now)
	assert.Equal(t, yielding, r.wait(time.Microsecond))
}

func TestSpinsThatRunOutBecomeRareUntilOneSucceeds(t *testing.T) {
	var r simulation
	spins := 0
	for range 10_000 {
		if r.wait(time.Microsecond) != notAtAll {
			spins++
			r.ranOut(yielding)
		}
	}
	assert.InDelta(t, 10_000/mostSkips, spins, 10)
	for r.wait(time.Microsecond) == notAtAll {
		continue
	}
	r.succeeded(yielding)
	assert.Equal(t, yielding, r.wait(time.Microsecond))
}

func TestLateYieldsCostLittleHoweverTheWaitsAreSpaced(t *testing.T) {
	const slice = 4 * time.Millisecond
	for _, between := range []time.Duration{0, 20 * time.Millisecond} {
		var r simulation
		var lost time.Duration
		for ; r.now < 10*time.Second; r.now += between {
			for range 4 {
				if r.wait(100*time.Microsecond) == yielding {
					lost += slice
					r.yieldLate(slice)
				}
			}
		}
		assert.Less(t, lost, r.now/25)
	}
}

func TestYieldingResumesOnceTheMachineIsQuietAndOneLateYieldIsForgiven(t *testing.T) {
	var r simulation
	for range 10 * lateBeforePause {
		r.yieldLate(time.Hour)
	}
	assert.Equal(t, holding, r.wait(0))
	r.wait(longestPause)
	for range paybackSpins {
		assert.Equal(t, yielding, r.wait(time.Microsecond))
		r.succeeded(yielding)
	}
	assert.True(t, r.yieldLate(time.Hour))
	assert.Equal(t, yielding, r.wait(0))
}

func TestYieldsThatAreLateAloneAreNotInACrowd(t *testing.T) {
	for usual, want := range map[time.Duration]spinMode{time.Microsecond: holding, 300 * time.Microsecond: yielding} {
		var r simulation
		for range 20 {
			r.yielded(0, usual)
		}
		for range lateBeforePause {
			r.yieldLate(2 * time.Millisecond)
		}
		assert.Equal(t, want, r.wait(0))
	}
}

func TestProcessesThatPauseAtDifferentTimesTryAgainTogether(t *testing.T) {
	first, second := &simulation{now: time.Millisecond}, &simulation{now: 3 * time.Millisecond}
	for range 10 * lateBeforePause {
		first.yieldLate(4 * time.Millisecond)
		second.yieldLate(5 * time.Millisecond)
	}
	assert.Equal(t, first.pauseEnd.Load(), second.pauseEnd.Load())
}

func TestWaitsThatNothingEndsGiveUp(t *testing.T) {
	never := func() bool { return false }
	for range 3 {
		assert.False(t, Spin(never))
	}
	assert.False(t, new(Word).sleepKeepingP(never, time.Millisecond))
	assert.False(t, new(Word).Sleep(never, time.Millisecond))
}

// The collector has to stop goroutines in every kind of sleep, which also tries the
// runtime's own functions that one of those calls.
func TestNoWakeIsLostInACrowd(t *testing.T) {
	const pairs, rounds = 4, 40
	for _, procs := range []int{1, 2} {
		usual := runtime.GOMAXPROCS(procs)
		var wg sync.WaitGroup
		for range pairs {
			var words [2]Word
			var turn atomic.Int32
			for side := range int32(2) {
				wg.Go(func() {
					for mine := side; mine < rounds; mine += 2 {
						if ready := func() bool { return turn.Load() == mine }; side == 0 && mine%8 == 0 {
							words[side].Await(ready)
						} else {
							words[side].Sleep(ready, 0)
						}
						turn.Add(1)
						words[1-side].Wake()
					}
				})
			}
		}
		runtime.GC()
		wg.Wait()
		runtime.GOMAXPROCS(usual)
	}
}
