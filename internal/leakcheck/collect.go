package leakcheck

import (
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/internal/wait"
)

// collect frees all garbage, waits for the finalizers and cleanups that this sets off,
// and reports whether there were any. What they close of the leaks of other checks is
// kept for those.
func (c *Check) collect() (finalized bool) {
	before := c.othersDescriptors()
	finalized = collectAll()
	if !finalized || len(before) == 0 {
		return finalized
	}
	after := c.othersDescriptors()
	checks.Lock()
	defer checks.Unlock()
	for other, items := range before {
		for id, it := range items {
			if _, open := after[other][id]; !open {
				other.collectedByOthers = append(other.collectedByOthers, it)
			}
		}
	}
	return true
}

// othersDescriptors returns the descriptors that each other check would report now. It
// keeps to those that have been open for all of c, which nobody is likely to close by
// chance in the next moment.
func (c *Check) othersDescriptors() map[*Check]map[any]item {
	checks.Lock()
	var others []*Check
	for other := range checks.running {
		if other != c && !other.growth && other.since < c.since {
			others = append(others, other)
		}
	}
	checks.Unlock()

	isDescriptors := func(d *detector) bool { return d == &descriptors }
	found := map[*Check]map[any]item{}
	for _, other := range others {
		gained := other.look(isDescriptors, nil).items
		if len(gained) == 0 {
			continue
		}
		found[other] = map[any]item{}
		for _, it := range gained {
			if !it.maker.Known() { // The hooks see a finalizer close the others.
				found[other][it.id] = it
			}
		}
		for _, id := range c.look(isDescriptors, nil).seen {
			delete(found[other], id)
		}
	}
	return found
}

func (c *Check) takeCollectedByOthers() []item {
	checks.Lock()
	collectedByOthers := c.collectedByOthers
	checks.Unlock()
	return slices.DeleteFunc(collectedByOthers, func(it item) bool { return c.wasJudged(it.id) })
}

func collectAll() (finalized bool) {
	// A sync.Pool lets go only at the second collection, and an object with a finalizer
	// keeps all that it points to for one more.
	const fewest, most = 2, 12
	if !countsFinalizers() {
		return collectBlindly()
	}
	_, ran := finalizers()
	for round := 1; round <= most; round++ {
		runtime.GC()
		now, idle := awaitFinalizers()
		if !idle || now == ran && round >= fewest {
			return finalized || now != ran
		}
		finalized, ran = finalized || now != ran, now
	}
	return finalized
}

// awaitFinalizers returns how many have run, once the queues are empty or have stood
// still for a second, as behind a finalizer that blocks.
func awaitFinalizers() (ran uint64, idle bool) {
	const longest = 10 * time.Second
	began := wait.Now()
	for progress := began; ; {
		queued, now := finalizers()
		if now != ran {
			ran, progress = now, wait.Now()
		}
		if queued == ran || wait.Now()-progress > time.Second || wait.Now()-began > longest {
			return ran, queued == ran
		}
		_ = wait.Sleep(200*time.Microsecond, wait.Exits{}) // It cannot fail with no exits.
	}
}

// countsFinalizers is false before Go 1.26.
var countsFinalizers = sync.OnceValue(func() bool {
	return slices.ContainsFunc(metrics.All(), func(d metrics.Description) bool { return d.Name == "/gc/finalizers/queued:finalizers" })
})

var blindCollections atomic.Uint64

// collectBlindly takes a fixed number of rounds. Each ends when a finalizer and a cleanup of
// its own have run, which is after those of the round before.
func collectBlindly() (finalized bool) {
	blindCollections.Add(1)
	for range 5 {
		first, second := &wait.Event{Remote: true}, &wait.Event{Remote: true}
		runtime.SetFinalizer(new(*int), func(**int) { first.Set() })
		runtime.AddCleanup(new(*int), func(e *wait.Event) { e.Set() }, second)
		runtime.GC()
		if soon := (wait.Exits{Timeout: time.Second}); wait.For(first, soon) != nil || wait.For(second, soon) != nil {
			break
		}
	}
	return true
}

// finalizers counts cleanups too. If Go does not count them, each collection is taken to run some.
func finalizers() (queued, ran uint64) {
	if !countsFinalizers() {
		n := blindCollections.Load()
		return n, n
	}
	samples := []metrics.Sample{
		{Name: "/gc/finalizers/queued:finalizers"}, {Name: "/gc/cleanups/queued:cleanups"},
		{Name: "/gc/finalizers/executed:finalizers"}, {Name: "/gc/cleanups/executed:cleanups"},
	}
	metrics.Read(samples)
	return samples[0].Value.Uint64() + samples[1].Value.Uint64(), samples[2].Value.Uint64() + samples[3].Value.Uint64()
}
