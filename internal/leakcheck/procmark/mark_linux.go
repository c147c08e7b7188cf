//go:build !tenure_posix

package procmark

import (
	"math/rand/v2"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/procfs"
)

// From the top, the value of a mark has a tag of 4 bits, 32 random bits that stand for
// this process, and a serial number. Unlike a pid, random bits are not shared with an
// earlier process or with one in another namespace.
const (
	tagShift   = 60
	tag        = 0b0101
	serialBits = 28
)

// A carrier is a limit that Linux has not enforced since 2.4.
type carrier struct {
	resource int
	title    string // is its name in /proc/PID/limits
}

// There are two carriers, so that a descendant which runs checks of its own can leave
// its ancestor's mark in place.
var carriers = [...]carrier{{unix.RLIMIT_LOCKS, "Max file locks"}, {unix.RLIMIT_RSS, "Max resident set"}}

var state struct {
	sync.Mutex
	latest   uint64
	users    int // counts the marks that have not ended
	carrier  carrier
	original unix.Rlimit
}

// A Mark is borne by the processes that are started after it is set.
type Mark struct {
	value   uint64 // is zero if it could not be set
	carrier carrier
	reaped  unix.Rusage
	lastPID int
}

// Set marks the children that are started from now until End.
func Set() *Mark {
	m := &Mark{reaped: reaped(), lastPID: procfs.LastPID()}
	state.Lock()
	defer state.Unlock()
	if state.latest == 0 {
		state.latest = tag<<tagShift | uint64(rand.Uint32())<<serialBits
	}
	state.latest++
	if state.users == 0 {
		state.carrier, state.original = chooseCarrier()
	}
	// A kernel of 32 bits takes so large a value for no limit at all.
	want, got := unix.Rlimit{Cur: state.latest, Max: state.original.Max}, unix.Rlimit{}
	if unix.Prlimit(0, state.carrier.resource, &want, nil) != nil || unix.Prlimit(0, state.carrier.resource, nil, &got) != nil {
		return m
	}
	if got == want {
		m.value, m.carrier = want.Cur, state.carrier
		state.users++
	} else if state.users == 0 {
		restore()
	}
	return m
}

// Advance gives the children that are started from now on a value that no earlier child
// has, and returns it. It returns zero if no Mark is set.
func Advance() uint64 {
	state.Lock()
	defer state.Unlock()
	if state.users == 0 {
		return 0
	}
	state.latest++
	_ = unix.Prlimit(0, state.carrier.resource, &unix.Rlimit{Cur: state.latest, Max: state.original.Max}, nil) // Set has done the like.
	return state.latest
}

// chooseCarrier returns the first carrier that has room and holds no mark, or else the
// last that has room. If none has, the limit that it returns has none either.
func chooseCarrier() (chosen carrier, limit unix.Rlimit) {
	chosen = carriers[0]
	for _, c := range carriers {
		var l unix.Rlimit
		err := unix.Prlimit(0, c.resource, nil, &l)
		if err != nil || l.Max>>tagShift <= tag {
			continue
		}
		chosen, limit = c, l
		if l.Cur>>tagShift != tag {
			break
		}
	}
	return chosen, limit
}

// End restores the limit once no other Mark needs it. Until then the latest value serves
// them all, since each takes in those that are later than its own.
func (m *Mark) End() {
	if m.value == 0 {
		return
	}
	state.Lock()
	defer state.Unlock()
	state.users--
	if state.users == 0 {
		restore()
	}
}

// restore fails only if the program has lowered the hard limit, and so has replaced the mark.
func restore() { _ = unix.Prlimit(0, state.carrier.resource, &state.original, nil) }

// ReapedSince reports whether a child has been waited for since the Mark was set.
func (m *Mark) ReapedSince() bool {
	now := reaped()
	return now != m.reaped || now == unix.Rusage{} && !countsFaults()
}

func reaped() (usage unix.Rusage) {
	_ = unix.Getrusage(unix.RUSAGE_CHILDREN, &usage) // The arguments are valid.
	return usage
}

// countsFaults is false in a sandbox such as gVisor, where a brief child may leave no trace.
var countsFaults = sync.OnceValue(func() bool {
	var usage unix.Rusage
	return unix.Getrusage(unix.RUSAGE_SELF, &usage) == nil && usage.Minflt > 0
})
