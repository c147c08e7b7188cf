package syshook

import (
	"cmp"
	"slices"
	"sync"

	"github.com/tenure/tenure/internal/leakcheck/procmark"
	"github.com/tenure/tenure/internal/origin"
)

// A launch is the start of a child. That and all its descendants bear a mark from first up to end.
type launch struct {
	origin.Signature
	first, end uint64
}

var (
	children table[int, origin.Signature]
	launches struct {
		sync.Mutex
		list []launch // is in order of mark
	}
	// launching makes children start one by one, so that no two bear the same mark.
	launching sync.Mutex
)

// Child returns the maker of a child process.
func Child(pid int) origin.Signature { return children.get(pid) }

// Launcher returns the maker of the child from which a process with that mark descends.
func Launcher(mark uint64) origin.Signature {
	launches.Lock()
	defer launches.Unlock()
	i, _ := slices.BinarySearchFunc(launches.list, mark+1, func(l launch, at uint64) int { return cmp.Compare(l.end, at) })
	if i == len(launches.list) || launches.list[i].first > mark {
		return origin.Signature{}
	}
	return launches.list[i].Signature
}

// Launch is the hook around the start of a child. start returns its id, or zero, and its pidfd, or -1.
func Launch(start func() (pid, pidfd int)) {
	l := launch{Signature: sign()}
	launching.Lock()
	defer launching.Unlock()
	l.first = procmark.Advance()
	pid, pidfd := start()
	l.end = procmark.Advance()
	if pid == 0 {
		return
	}
	children.put(pid, l.Signature)
	if pidfd >= 0 { // If it is forgotten, so is the child, which is reported in its place.
		opened(pidfd, Opening{Signature: l.Signature, mayBeCollected: true})
	}
	if l.first != 0 && l.end != 0 {
		launches.Lock()
		defer launches.Unlock()
		launches.list = append(launches.list, l)
	}
}
