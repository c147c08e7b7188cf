package leakcheck

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tenure/tenure/internal/leakcheck/syshook"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/wait"
)

// find takes the verdict. It looks in an order that lets no step hide what another would find. The
// collector comes last, since it closes forgotten files and frees the clues.
func (c *Check) find() *findings {
	c.endProfile()
	if !c.alone() && !syshook.On { // The command checks what is left after the last test.
		c.notes = append(c.notes, "the kernel layer was skipped, and the C heap too, because they cannot tell parallel tests apart; VerifyTestMain covers them")
	} else if c.hold.GaveWay() {
		c.notes = append(c.notes, "the collector was let run, because C memory had grown by 256 MiB; it may have closed forgotten files unseen")
	}
	f := c.lookPatiently()
	defer c.pauseProfile()()
	c.findLines(f)
	c.excuseFinalized(f)
	last := c.look(runsCollector, f.items)
	f.items, f.notes, f.seen = append(f.items, last.items...), append(f.notes, last.notes...), append(f.seen, last.seen...)
	for _, it := range c.takeCollectedByOthers() {
		f.items, f.seen = append(f.items, it), append(f.seen, it.id)
	}
	if c.test != nil {
		markJudged(f.seen)
	}
	return f
}

// lookPatiently looks again for as long as another goroutine may be about to release
// what has been found.
func (c *Check) lookPatiently() *findings {
	outOfPatience := new(wait.Event)
	defer outOfPatience.Set() // A bubble goes on looking at an event until it is set.
	defer wait.Here().AfterFunc(c.config.Patience, outOfPatience.Set)()
	var first map[any]bool
	for pause := 100 * time.Microsecond; ; pause *= 2 {
		resume := c.pauseProfile()
		f := c.look(sparesCollector, nil)
		resume()
		if first == nil {
			first = f.seenSet()
		} else if c.test.IsCommands() {
			f.dropLatecomers(first)
		}
		if len(c.config.Functions) > 0 {
			c.findLines(f) // What is ignored is not worth a wait.
		}
		if !c.isWorthWaiting(f) || c.config.Patience <= 0 || outOfPatience.IsSet() {
			return f
		}
		outOfPatience.WaitUpTo(pause) // Either way it is time to look again.
	}
}

// settled is for things that end by themselves. A growth check does not wait as others
// do, so it would count what the last step has just started, at the end of every window.
// This looks again for as long as their number is falling.
func settled(gained func(*look) ([]item, error)) func(*look) ([]item, error) {
	const pause, rounds = 2 * time.Millisecond, 8
	previous := 0
	return func(l *look) ([]item, error) {
		items, err := gained(l)
		for round := 0; l.growth && len(items) > previous && round < rounds; round++ {
			_ = wait.For(new(wait.Event), wait.Exits{Timeout: pause}) // This is a sleep on the caller's clock.
			before := len(items)
			items, err = gained(l)
			if len(items) >= before {
				break
			}
		}
		previous = len(items)
		return items, err
	}
}

func (c *Check) isWorthWaiting(f *findings) bool {
	leaked := slices.DeleteFunc(slices.Clone(f.items), func(it item) bool {
		return c.config.severity(it.kind) != failing || it.forgotten || c.untilExit && !isLost(it)
	})
	switch {
	case len(leaked) == 0:
		return f.unsettled && !c.untilExit
	case f.unsettled || c.config.Forgives == nil:
		return true
	}
	return !c.config.Forgives(leaksOf(leaked))
}

// excuseFinalized runs the collector if a finalizer might release something that has
// been found, and makes whatever it does release a matter of kind Collected.
func (c *Check) excuseFinalized(f *findings) {
	finalizable := func(it item) bool { return c.config.severity(it.kind) == failing && c.isFinalizable(it.kind) }
	if !c.alone() || !slices.ContainsFunc(f.items, finalizable) || !c.collect() {
		return
	}
	left := c.look(func(d *detector) bool { return d.finalizable }, nil).seenSet()
	for i, it := range f.items {
		if finalizable(it) && !left[it.id] {
			f.items[i] = it.asCollected()
		}
	}
	f.items = slices.DeleteFunc(f.items, c.config.ignores)
}

// isFinalizable reports whether a kind is that of a finalizable detector of this check.
func (c *Check) isFinalizable(kind Kind) bool {
	return slices.ContainsFunc(c.probes, func(p activeProbe) bool { return p.finalizable && p.kinds[kind] != wording{} })
}

// asCollected returns the item as it is reported once a finalizer has released it.
func (it item) asCollected() item {
	it.kind, it.name = Collected, wordingOf(it.kind).noun+" "+it.name
	return it
}

// These choose the detectors of a look.
func sparesCollector(d *detector) bool { return !d.collects }
func runsCollector(d *detector) bool   { return d.collects }

// A look is one pass over the detectors. It holds what several of them need.
type look struct {
	*Check
	live  []*origin.Record
	owned func() *ownership
	// signed returns the test of whether a maker is this check's test.
	signed      func() func(origin.Signature) bool
	idleDialers func() map[uint64]bool

	children func() ([]procfs.Process, error)

	// These are for a detector that collects.
	earlier      []item // is what the others have found
	runCollector func()
}

func (c *Check) newLook() *look {
	l := &look{Check: c, live: origin.Live(), runCollector: func() { c.collect() }}
	l.owned = sync.OnceValue(func() *ownership { return ownedBy(l.live) })
	l.signed = sync.OnceValue(func() func(origin.Signature) bool { return c.test.Signed(c.since) })
	l.idleDialers = sync.OnceValue(idleDialers)
	l.children = sync.OnceValues(func() ([]procfs.Process, error) { return procfs.Children(procfs.Self) })
	return l
}

// look asks the chosen detectors once, and keeps what is to be reported.
func (c *Check) look(chosen func(*detector) bool, earlier []item) *findings {
	f, l, alone := new(findings), c.newLook(), c.alone()
	l.earlier = earlier
	for _, p := range c.probes {
		if !chosen(p.detector) || !alone && !c.worksInParallel(p.detector) {
			continue
		}
		var items []item
		err := p.err
		if err == nil {
			items, err = p.gained(l)
		}
		var partly noteError
		switch {
		case errors.As(err, &partly):
			f.note(string(partly))
		case err != nil:
			f.note(fmt.Sprintf("%s were not checked: %v", p.what, err))
		}
		for _, it := range items {
			if !l.answersFor(p.detector, it) {
				continue
			}
			if it.id != nil {
				f.seen = append(f.seen, it.id)
			}
			f.unsettled = f.unsettled || it.unsettled && !c.config.ignoresStack(it.stack)
			if it.kind != "" && !c.wasJudged(it.id) && !c.config.ignores(it) {
				f.items = append(f.items, c.namingSubtest(it))
			}
		}
	}
	return f
}

// A noteError is an error by which a detector says, in its own words, what it could not see.
type noteError string

func (r noteError) Error() string { return string(r) }
