package origin

import (
	"cmp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tenure/tenure/internal/goroutine"
)

// A Stack is the number of a distinct call stack, each of which is kept once, for
// good. The zero Stack is empty.
type Stack uint32

const (
	maxFrames = 48
	// Frame pointers also lead through wrappers, which a traceback leaves out.
	maxAddresses = 64
)

// An interned stack is found by its return addresses, which are quick to get. What is
// kept for reading comes from runtime.Callers, the first time that they are seen.
type interned struct {
	addresses  []uintptr
	sameBucket *interned
	id         Stack

	pcs     []uintptr
	frames  func() []Frame
	isUsers func() bool
}

// Stacks are only ever added, so the buckets are read without the lock.
var stacks struct {
	buckets [1 << 12]atomic.Pointer[interned]

	sync.Mutex
	byID []*interned
}

// Here returns the stack of its caller.
func Here() Stack {
	var buf [maxAddresses]uintptr
	n, ok := goroutine.ReturnAddresses(buf[:])
	if !ok {
		n = runtime.Callers(1, buf[:])
	}
	if known := bucketOf(buf[:n]).Load().find(buf[:n]); known != nil {
		return known.id
	}
	var pcs [maxFrames]uintptr
	const ownFrames = 2 // Callers and Here
	return intern(buf[:n], pcs[:runtime.Callers(ownFrames, pcs[:])])
}

// StackOf returns the Stack of a result of runtime.Callers.
func StackOf(pcs []uintptr) Stack {
	if len(pcs) == 0 {
		return 0
	}
	if known := bucketOf(pcs).Load().find(pcs); known != nil {
		return known.id
	}
	return intern(pcs, pcs)
}

func bucketOf(addresses []uintptr) *atomic.Pointer[interned] {
	hash := uint64(0)
	for _, pc := range addresses {
		hash = hash<<7 + hash>>57 + uint64(pc)
	}
	return &stacks.buckets[hash*0x9e3779b97f4a7c15>>52]
}

func (s *interned) find(addresses []uintptr) *interned {
	for s != nil && !slices.Equal(s.addresses, addresses) {
		s = s.sameBucket
	}
	return s
}

func intern(addresses, pcs []uintptr) Stack {
	s, bucket := &interned{addresses: slices.Clone(addresses), pcs: slices.Clone(pcs)}, bucketOf(addresses)
	s.frames = sync.OnceValue(func() []Frame { return Trim(Expand(s.pcs)) })
	s.isUsers = sync.OnceValue(func() bool { return slices.ContainsFunc(s.frames(), Frame.isUsers) })

	stacks.Lock()
	defer stacks.Unlock()
	if known := bucket.Load().find(addresses); known != nil {
		return known.id
	}
	stacks.byID = append(stacks.byID, s)
	s.id, s.sameBucket = Stack(len(stacks.byID)), bucket.Load()
	bucket.Store(s)
	return s.id
}

func (s Stack) interned() *interned {
	stacks.Lock()
	defer stacks.Unlock()
	return stacks.byID[s-1]
}

// AllFrames returns the stack with nothing left out.
func (s Stack) AllFrames() []Frame {
	if s == 0 {
		return nil
	}
	return Expand(s.interned().pcs)
}

// HasUsersLine reports whether any frame is outside Tenure and the standard library.
func (s Stack) HasUsersLine() bool { return s != 0 && s.interned().isUsers() }

// Callers words the first few of the user's frames, for an error.
func (s Stack) Callers() string {
	const most = 3
	var lines []string
	for _, f := range s.Frames() {
		if len(lines) < most && (f.isUsers() || len(s.Frames()) == 1) {
			lines = append(lines, f.String())
		}
	}
	return cmp.Or(strings.Join(lines, ", called from "), "a goroutine that has no line of yours")
}

// Frames returns the stack as Trim leaves it. The result is shared.
func (s Stack) Frames() []Frame {
	if s == 0 {
		return nil
	}
	return s.interned().frames()
}
