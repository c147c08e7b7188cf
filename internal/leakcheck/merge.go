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
			found = mergeGrown(found, f, v.Index)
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

// mergeGrown adds what one worker has found at a site to what others have found there.
func mergeGrown(list []grown, f grown, worker int) []grown {
	siteOfGrown := func(f grown) site { return siteOf(item{kind: f.Kind, stack: f.Stack, class: f.Class}) }
	i := slices.IndexFunc(list, func(other grown) bool { return siteOfGrown(other) == siteOfGrown(f) })
	if i < 0 {
		f.Workers = []int{worker}
		return append(list, f)
	}
	sum := &list[i]
	sum.Count, sum.Usage = sum.Count+f.Count, sum.Usage.Plus(f.Usage, 1)
	sum.PerStep, sum.BytesPerStep = sum.PerStep+f.PerStep, sum.BytesPerStep+f.BytesPerStep
	sum.Names, sum.Holds = addExamples(sum.Names, f.Names...), addExamples(sum.Holds, f.Holds...)
	sum.Workers = withIndex(sum.Workers, worker)
	return list
}

// withIndex relies on the workers being visited in order.
func withIndex(indices []int, index int) []int { return slices.Compact(append(indices, index)) }
