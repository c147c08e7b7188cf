//go:build linux && !tenure_posix

package watch

import "github.com/tenure/tenure/internal/units"

// A resource is something that a process can run out of.
type resource int

const (
	descriptors resource = iota
	mappings
	threads
	descendants
	memory // is what the kernel cannot drop: anonymous and shared pages, in RAM or swapped
	resident
	addressSpace
	resourceCount
)

func (r resource) String() string {
	return [...]string{"descriptors", "mappings", "threads", "descendants", "memory", "resident", "address space"}[r]
}

func (r resource) inBytes() bool { return r >= memory }

func (r resource) amount(n int64) string {
	if r.inBytes() {
		return units.Bytes(n)
	}
	return units.Number(n)
}

// change spells out a difference with its sign, and is empty for none.
func (r resource) change(n int64) string {
	switch {
	case n > 0:
		return "+" + r.amount(n)
	case n < 0:
		return r.amount(n)
	}
	return ""
}

// leastGrowth is the smallest rise that is worth a report. Runtimes add a thread or
// touch a few pages now and then without leaking.
func (r resource) leastGrowth() float64 {
	if r.inBytes() {
		return 512 << 10
	}
	return 3
}
