package heapdump

import (
	"runtime"
	"slices"
	"sort"
	"strings"

	"github.com/tenure/tenure/internal/origin"
)

// Words calls visit with each word that Go's globals, objects and goroutines hold, and
// says whether Go knows it for a pointer. The others may be addresses too, kept as
// integers.
//
// It returns the threads that have frames of C under a goroutine.
func (d *Dump) Words(visit func(word uintptr, isPointer bool)) InC {
	var (
		inC     InC
		current stack
		threads []uintptr
	)
	endGoroutine := func() {
		current.words(visit)
		if current.inC {
			threads = append(threads, current.thread)
			inC.Unknown, inC.Callbacks = inC.Unknown || current.thread == 0, inC.Callbacks || current.calledBack
		}
	}
	d.walk(visitor{
		object:  func(b block) { b.allWords(visit) },
		globals: func(b block) { b.allWords(visit) },
		goroutine: func(thread, closure uintptr) {
			endGoroutine()
			current = stack{thread: thread, frames: current.frames[:0], closures: append(current.closures[:0], closure)}
		},
		frame:    func(b block, function []byte) { current.add(b, string(function)) },
		deferred: func(closure uintptr) { current.closures = append(current.closures, closure) },
		thread: func(thread uintptr, tid int) { // These follow the last goroutine.
			endGoroutine()
			current = stack{}
			if slices.Contains(threads, thread) {
				inC.TIDs = append(inC.TIDs, tid)
			}
		},
	})
	return inC
}

// InC lists threads that are in a call from Go to C.
type InC struct {
	TIDs []int
	// Unknown says that there are more. A goroutine that sleeps in a callback from C does
	// not name its thread.
	Unknown bool
	// Callbacks says that C has called back into Go, on one of them at least.
	Callbacks bool
}

//go:norace
func (b block) allWords(visit func(uintptr, bool)) {
	if b.isProcessor() {
		return
	}
	for at := uintptr(0); at+wordSize <= uintptr(len(b.data)); at += wordSize {
		if word := Word(b.data[at:]); word != 0 {
			visit(word, false)
		}
	}
	b.eachPointer(func(offset uintptr) { visit(Word(b.data[offset:]), true) })
}

// isProcessor reports whether b is the scheduler's record of a processor. That keeps whatever
// its write barrier and its vector registers last held. It is known by the barrier's
// buffer, which follows a pointer to its own end.
//
//go:norace
func (b block) isProcessor() bool {
	const buffer, largest = 512 * wordSize, 64 << 10
	for at := uintptr(0); at+wordSize+buffer <= uintptr(len(b.data)) && len(b.data) <= largest; at += wordSize {
		if Word(b.data[at:]) == b.address+at+wordSize+buffer {
			return true
		}
	}
	return false
}

// A stack is the frames of one goroutine, innermost and so lowest first. The dead slots of
// a frame keep what they last held, so only those that Go marks as pointers count. The
// exceptions are the frames that it has no marks for.
type stack struct {
	thread   uintptr
	frames   []frame
	closures []uintptr

	last            string // is the function of the latest frame
	inC, calledBack bool
}

type frame struct {
	block
	preempted bool    // it holds the registers of its caller, which was stopped at any point
	readFrom  uintptr // is the offset from which all words have been taken
}

// bystanders begin the names of the functions that are on the stack during a search. None has
// a variable of the user's, and their frames lie where the test's and the last search's did.
var bystanders = []string{
	"testing.", "sync.(*Once).", origin.Module + "internal/heapdump.", origin.Module + "internal/leakcheck.", origin.Module + "internal/origin.",
	origin.Module + "lifecycle/ctrace.", origin.Module + "lifecycle/ctrace/", origin.Module + "lifecycle.Assert", origin.Module + "lifecycle.Check",
	origin.Module + "lifecycle.(*Check).", origin.Module + "lifecycle.Verify", origin.Module + "internal/agent",
}

func (s *stack) add(b block, function string) {
	f := frame{b, function == "runtime.asyncPreempt", uintptr(len(b.data))}
	if slices.ContainsFunc(bystanders, func(prefix string) bool { return strings.HasPrefix(function, prefix) }) {
		f.readFrom = 0
	} else if s.last == "runtime.cgocall" { // The tracer's own calls hold nothing of the user's either.
		s.inC = true
	}
	s.last = function
	s.frames = append(s.frames, f)
	s.calledBack = s.calledBack || function == "runtime.cgocallbackg"
}

func (s *stack) words(visit func(uintptr, bool)) {
	var inward []uintptr // are pointers into the frames
	found := func(word uintptr, isPointer bool) {
		if s.frameOf(word) != nil {
			inward = append(inward, word)
		} else {
			visit(word, isPointer)
		}
	}
	for _, closure := range s.closures {
		found(closure, true)
	}
	for i, f := range s.frames {
		if f.preempted || i > 0 && s.frames[i-1].preempted {
			found(f.address, true)
		}
		f.eachPointer(func(offset uintptr) { found(Word(f.data[offset:]), true) })
	}
	// A variable whose address is taken has no marks, nor a size in the dump. So a pointer
	// into a frame makes the rest of that count.
	for len(inward) > 0 {
		pointer := inward[len(inward)-1]
		inward = inward[:len(inward)-1]
		for f := s.frameOf(pointer); f.readFrom > pointer-f.address && f.readFrom >= wordSize; {
			f.readFrom -= wordSize
			if f.readFrom+linkSize < uintptr(len(f.data)) {
				found(Word(f.data[f.readFrom:]), false)
			}
		}
	}
}

// linkSize is that of the end of a frame, which leads to its caller's and so must not be followed.
var linkSize = map[string]uintptr{"amd64": 2 * wordSize, "arm64": wordSize}[runtime.GOARCH]

func (s *stack) frameOf(address uintptr) *frame {
	i := sort.Search(len(s.frames), func(i int) bool { return s.frames[i].address > address }) - 1
	if i < 0 || address-s.frames[i].address >= uintptr(len(s.frames[i].data)) {
		return nil
	}
	return &s.frames[i]
}
