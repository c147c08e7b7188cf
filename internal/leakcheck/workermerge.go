package leakcheck

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
)

// addTo adds what the workers have concluded to the owner's conclusion.
func (ws *workerChecks) addTo(c conclusion) conclusion {
	var found []grown
	var notes []string
	workersOf := map[string][]int{}
	note := func(w *workerCheck, text string) {
		if workersOf[text] == nil {
			notes = append(notes, text)
		}
		workersOf[text] = withIndex(workersOf[text], w.Index)
	}
	for _, w := range ws.list {
		if w.err != nil {
			note(w, "growth was not checked, because "+reasonOf(w.err).Error())
			continue
		}
		c.Grown = slices.DeleteFunc(c.Grown, w.accountsFor)
		for _, f := range w.latest.Conclusion.Grown {
			f.Workers = []int{w.Index}
			if f.Kind == ProcessMemory && strings.HasPrefix(f.Class, thisProcess) {
				f.Names = []string{fmt.Sprintf("%s (pid %d)%s", w.Path, w.PID, f.Class[len(thisProcess):])}
			}
			found = mergeSite(found, f)
		}
		for _, text := range w.latest.Conclusion.Notes {
			if !slices.Contains(c.Notes, text) {
				note(w, text)
			}
		}
	}
	c.Grown = append(c.Grown, found...)
	for _, text := range notes {
		c.Notes = append(c.Notes, strings.TrimPrefix(inWorkers(workersOf[text]), ", ")+", "+text)
	}
	if ws.haveMissedSome() {
		c.Notes = append(c.Notes, "workers that started during the check were not looked inside; start them before it")
	}
	return c
}

func reasonOf(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) {
		return errEnded
	}
	return err
}

func (ws *workerChecks) haveMissedSome() bool {
	now, joined := peersOf(ws.test)
	if ws.test == nil {
		return joined != ws.joined
	}
	return slices.ContainsFunc(now, func(p Peer) bool {
		return !slices.ContainsFunc(ws.list, func(w *workerCheck) bool { return w.PID == p.PID })
	})
}

// accountsFor reports whether f is the growth of the worker's process, and the worker has
// said what that consists of. The race detector multiplies memory, so a part will do.
func (w *workerCheck) accountsFor(f grown) bool {
	if f.Kind != ProcessMemory || !slices.ContainsFunc(f.Names, func(name string) bool { return strings.HasPrefix(name, w.Path+"/") }) {
		return false
	}
	var bytes int64
	for _, inside := range w.latest.Conclusion.Grown {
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
