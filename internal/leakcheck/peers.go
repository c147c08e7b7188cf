package leakcheck

import (
	"cmp"
	"io"
	"slices"
	"sync"

	"github.com/tenure/tenure/internal/origin"
)

// A Peer is a worker: a copy of this program that can run a growth check on itself.
type Peer struct {
	PID, Index int
	Path       string // is that of the scope which owns the process

	// Invite has the worker pass the other end of a new connection to ServeGrowth. It must
	// not wait for the worker to do so.
	Invite func() (io.ReadWriteCloser, error)
}

// peers lists the workers that are alive.
var peers = struct {
	sync.Mutex
	live   map[int]*Peer // is by process id
	joined int           // counts all that there have been
}{live: map[int]*Peer{}}

// Join makes growth checks look inside a worker, until leave is called.
func Join(p Peer) (leave func()) {
	peers.Lock()
	defer peers.Unlock()
	peers.live[p.PID] = &p
	peers.joined++
	return func() {
		peers.Lock()
		defer peers.Unlock()
		if peers.live[p.PID] == &p { // A later worker may already have its id.
			delete(peers.live, p.PID)
		}
	}
}

// peersOf returns the workers that a check may look inside, and how many have ever joined.
// With a parallel test those are its own, and otherwise all.
func peersOf(test *origin.Test) (list []Peer, joined int) {
	peers.Lock()
	for _, p := range peers.live {
		list = append(list, *p)
	}
	joined = peers.joined
	peers.Unlock()
	if test != nil && len(list) > 0 {
		own := ownedBy(test.Made(origin.Live())).pids
		list = slices.DeleteFunc(list, func(p Peer) bool { return !own[p.PID] })
	}
	slices.SortFunc(list, func(a, b Peer) int { return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(a.PID, b.PID)) })
	return list, joined
}
