package leakcheck

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tenure/tenure/internal/goroutine"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/internal/wait"
)

// Watch reports what grows in this process and its workers over a duration, while they go
// about their work. The error is for bad arguments, or a context that has ended.
func Watch(ctx context.Context, config Config, duration time.Duration) (Report, error) {
	switch {
	case ctx == nil:
		return Report{}, errors.New("the context of Watch is nil; pass context.Background()")
	case duration <= 0:
		return Report{}, fmt.Errorf("the duration of Watch is %v; give one above zero, such as time.Minute", duration)
	case ctx.Err() != nil:
		return Report{}, ctx.Err()
	}
	if err := config.Supported(); err != nil {
		return Report{}, err
	}
	workerChecks := beginWorkerChecks(nil) // The connections come first, so that every look sees them.
	awaitWorkers := workerChecks.ask(sampleRequest{Config: config, Watch: duration})
	found, err := startWatch(config, nil).run(ctx, duration)
	awaitWorkers(ctx)
	workerChecks.end()
	if err == nil {
		err = ctx.Err()
	}
	if err != nil {
		return Report{}, err
	}
	return workerChecks.addTo(found).report(&config), nil
}

// A watch is a growth check for a live program. It has no steps and cannot wait for a quiet
// moment, so it takes several looks in each window and goes by the lowest.
//
// It counts all that there is, and not what has been gained. Otherwise new connections that
// take the place of older ones would look like growth.
type watch struct {
	*Check
	traced   bool                    // says that every entry is known
	borrowed func() map[uintptr]bool // is as in Borrowing, and nil outside a worker

	taken   []lookTime
	sites   map[site]*watchedSite
	classes map[site]*levels // holds the totals of each kind and class, whatever their stacks
	heaps   []*watchedHeap
	memory  *watchedMemory

	collector *collector // is nil if Go's heap is ignored

	latestNotes []string
}

func startWatch(config Config, borrowed func() map[uintptr]bool) *watch {
	w := &watch{
		Check:  &Check{config: config, growth: true, since: origin.Now()},
		traced: tracing.Enabled(), borrowed: borrowed,
		sites: map[site]*watchedSite{}, classes: map[site]*levels{},
	}
	w.completeConfig()
	w.traceC()
	w.beginProbes()
	w.beginHeaps()
	w.beginMemory()
	return w
}

// run takes the looks, ends the watch, and judges it.
func (w *watch) run(ctx context.Context, duration time.Duration) (conclusion, error) {
	// Looks may take this share of one processor. Past that, a window gets only the fewest.
	const share, fewest = 0.03, 2
	defer w.stop()
	if duration < time.Second {
		w.notes = append(w.notes, "a watch of less than a second sees only what grows very fast; watch for longer")
	}
	began, spent := goroutine.Now(), time.Duration(0)
	for n := range allLooks {
		// Even gaps could keep in step with a periodic load.
		due := time.Duration(float64(duration) * (float64(n) + rand.Float64()) / float64(allLooks))
		if err := wait.Sleep(due-(goroutine.Now()-began), wait.Exits{Context: ctx}); err != nil {
			return conclusion{}, err
		}
		elapsed := goroutine.Now() - began
		if n%(looksInWindow/fewest) == 0 || float64(spent) <= share*float64(elapsed) {
			w.collectIfDue(elapsed)
			before := goroutine.Now()
			w.sample(lookTime{n / looksInWindow, elapsed})
			spent += goroutine.Now() - before
		}
	}
	if err := wait.Sleep(duration-(goroutine.Now()-began), wait.Exits{Context: ctx}); err != nil {
		return conclusion{}, err
	}
	return w.conclude(), nil
}

// sample takes one look at everything.
func (w *watch) sample(at lookTime) {
	n := len(w.taken)
	w.taken, w.latestNotes = append(w.taken, at), nil
	for _, h := range w.heaps {
		h.sample(n)
	}
	w.memory.sample(n)
	w.sampleSites(n)
}

// conclude judges the looks.
func (w *watch) conclude() conclusion {
	t := newTimeline(w.taken)
	found, notes := w.grownSites(t), slices.Concat(w.notes, w.latestNotes, w.unchecked())
	for _, h := range w.heaps {
		inHeap, remarks := h.conclude(t, &w.config, found)
		found, notes = append(found, inHeap...), append(notes, remarks...)
	}
	if w.wants(&processMemory) {
		own, remarks := w.memory.concludeOwn(t, found, w.heapGrowth(t))
		found, notes = slices.Concat(found, own, w.memory.grownPrograms(t, &w.config)), append(notes, remarks...)
	}
	return conclusion{withoutSecondary(&w.config, found), append(notes, w.unwatched()...)}
}
