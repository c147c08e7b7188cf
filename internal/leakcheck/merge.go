package leakcheck

import (
	"errors"
	"io"
	"slices"
	"strings"
	"syscall"
)

// addTo adds what the workers have concluded to the owner's conclusion.
func (vs *visits) addTo(c conclusion) conclusion {
	var found []grown
	var notes []string
	workersOf := map[string][]int{}
	note := func(v *visit, text string) {
		if workersOf[text] == nil {
			notes = append(notes, text)
		}
		workersOf[text] = withIndex(workersOf[text], v.Index)
	}
	for _, v := range vs.list {
		if v.err != nil {
			note(v, "growth was not checked, because "+reasonOf(v.err).Error())
			continue
		}
		c.Grown = slices.DeleteFunc(c.Grown, v.accountsFor)
		for _, f := range v.latest.Conclusion.Grown {
			f.Workers = []int{v.Index}
			found = mergeSite(found, f)
		}
		for _, text := range v.latest.Conclusion.Notes {
			if !slices.Contains(c.Notes, text) {
				note(v, text)
			}
		}
	}
	c.Grown = append(c.Grown, found...)
	for _, text := range notes {
		c.Notes = append(c.Notes, strings.TrimPrefix(inWorkers(workersOf[text]), ", ")+", "+text)
	}
	if vs.haveMissedSome() {
		c.Notes = append(c.Notes, "workers that started during the check were not looked inside; start them before it")
	}
	return c
}

func reasonOf(err error) error {
	for _, sign := range []error{io.EOF, io.ErrUnexpectedEOF, syscall.EPIPE, syscall.ECONNRESET} {
		if errors.Is(err, sign) {
			return errEnded
		}
	}
	return err
}

func (vs *visits) haveMissedSome() bool {
	now, joined := peersOf(vs.test)
	if vs.test == nil {
		return joined != vs.joined
	}
	return slices.ContainsFunc(now, func(p Peer) bool {
		return !slices.ContainsFunc(vs.list, func(v *visit) bool { return v.PID == p.PID })
	})
}

// accountsFor reports whether f is the growth of the worker's process, and the worker has
// said what that consists of. The race detector multiplies memory, so a part will do.
func (v *visit) accountsFor(f grown) bool {
	if f.Kind != ProcessMemory || !slices.ContainsFunc(f.Names, func(name string) bool { return strings.HasPrefix(name, v.Path+"/") }) {
		return false
	}
	var bytes int64
	for _, inside := range v.latest.Conclusion.Grown {
		if inside.Kind != Collected {
			bytes += inside.Usage.Bytes
		}
	}
	return 4*bytes*int64(len(f.Names)) >= f.Usage.Bytes
}

// mergeSite adds f to the entry of its site, or else to the list.
func mergeSite(list []grown, f grown) []grown {
	siteOfGrown := func(f grown) site { return siteOf(item{kind: f.Kind, stack: f.Stack, class: f.Class}) }
	i := slices.IndexFunc(list, func(other grown) bool { return siteOfGrown(other) == siteOfGrown(f) })
	if i < 0 {
		return append(list, f)
	}
	list[i].add(f.Leak)
	return list
}

func (l *Leak) add(more Leak) {
	l.Count, l.Usage = l.Count+more.Count, l.Usage.Plus(more.Usage, 1)
	l.PerStep, l.BytesPerStep = l.PerStep+more.PerStep, l.BytesPerStep+more.BytesPerStep
	l.PerSecond, l.BytesPerSecond = l.PerSecond+more.PerSecond, l.BytesPerSecond+more.BytesPerSecond
	l.Names, l.Holds = addExamples(l.Names, more.Names...), addExamples(l.Holds, more.Holds...)
	for _, index := range more.Workers {
		l.Workers = withIndex(l.Workers, index)
	}
}

// withIndex relies on the workers being visited in order.
func withIndex(indices []int, index int) []int { return slices.Compact(append(indices, index)) }
