package wait

import (
	"runtime"
	"time"

	"github.com/tenure/tenure/internal/goroutine"
)

// Nothing outside a testing/synctest bubble may wake a goroutine in it through one
// of the bubble's own channels or timers. So a bubble has to look for itself. None
// of this runs in a program without bubbles.

// busyWait is waiter.block for a remote event in a bubble. It never blocks durably, so
// the fake clock stands still, and the timeout runs on the real one.
func (w *waiter) busyWait() {
	for began := goroutine.Now(); !w.over(); {
		select {
		case c := <-w.thread.incoming():
			w.thread.run(c)
		default:
			pause(began)
		}
	}
}

// pause lets others run, and once a wait has lasted, spares the processor too.
func pause(began time.Duration) {
	if goroutine.Now()-began < time.Millisecond {
		runtime.Gosched()
	} else {
		sleepMillisecond()
	}
}

// watch passes the event on to the caller's bubble, should it be set from outside.
func (e *Event) watch() {
	if !e.Remote {
		e.lookAfter(time.Millisecond, 0)
		return
	}
	go func() {
		for began := goroutine.Now(); !e.IsSet(); {
			pause(began)
		}
		e.Context()
	}()
}

// lookAfter looks at e on the fake clock, which keeps a wait durable, as it must be
// when the event is set within the bubble. The steps double, so a long fake sleep
// takes few looks. Once they are a day long, the bubble probably has nothing else
// to wait for, and each takes a real millisecond. After about half a minute of
// those it stops, and synctest reports the deadlock.
func (e *Event) lookAfter(step time.Duration, days int) {
	const day, mostDays = 24 * time.Hour, 30_000
	time.AfterFunc(step, func() {
		switch {
		case e.IsSet():
			e.Context()
		case step < day:
			e.lookAfter(min(2*step, day), 0)
		case days < mostDays:
			sleepMillisecond()
			e.lookAfter(day, days+1)
		}
	})
}
