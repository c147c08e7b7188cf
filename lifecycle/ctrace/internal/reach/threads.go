//go:build linux

package reach

import (
	"os"
	"slices"

	"github.com/tenure/tenure/internal/heapdump"
	"github.com/tenure/tenure/internal/procfs"
)

// A Thread is one that pthread_create has made. Its stack may outlive it in glibc's cache.
type Thread struct {
	TID            int
	Running, IsGos bool

	FirstFrame uintptr // has its frames below it, and its thread-local storage above
	StackSize  uintptr
	Arg        uintptr // is its argument, until it has started
	Canary     uintptr // holds its own address, inverted, until the stack is put to other use
}

// stack returns the part of a thread's memory that is no root by itself: the frames of one
// that runs, and everything of one that has ended.
func (t *Thread) stack(regions []procfs.Mapping) Span {
	canary, _ := heapdump.Load(t.Canary)
	if canary != ^t.Canary {
		return Span{}
	}
	region, page := regionOf(regions, t.FirstFrame), uintptr(os.Getpagesize())
	top := min((t.Canary+page-1)&^(page-1), region.End)
	low := max(top-min(t.StackSize, top), region.Start)
	if t.Running {
		return Span{low, max(t.FirstFrame, low)}
	}
	return Span{low, top}
}

func (p *Process) mainStack(regions []procfs.Mapping) Span {
	return Span{regionOf(regions, p.StackEnd).Start, p.StackEnd}
}

func (p *Process) stacks(regions []procfs.Mapping) []Span {
	stacks := []Span{p.mainStack(regions)}
	for _, t := range p.Threads {
		stacks = append(stacks, t.stack(regions))
	}
	return stacks
}

// Registers calls fn with the registers of a thread, and returns its stack pointer, or zero
// if the thread does not answer.
type Registers func(tid int, fn func(word uintptr)) (sp uintptr)

// FromGo follows the pointers in Go's memory, and then in the frames of every thread that is
// running C. It reports whether any of those is awake. Finalizers should just have run.
//
// Only if suspects remain does it ask for registers, since that interrupts a thread's sleep.
func (s *Search) FromGo(p *Process, registers Registers) (othersRun bool, err error) {
	dump, err := heapdump.TakeLive()
	if err != nil {
		return false, err
	}
	inC := dump.Words(func(word uintptr, isPointer bool) {
		if isPointer {
			s.take(word, anywhere)
		} else {
			s.take(word, nearStart)
		}
	})
	dump.Close()
	s.drain()
	if s.Done() {
		return false, nil
	}

	regions, err := procfs.AllMappings(procfs.Self)
	defer clear(regions) // FromMemory says why.
	stacks := map[int]frames{}
	inCall := func(tid int) bool { return inC.Unknown || slices.Contains(inC.TIDs, tid) }
	if inCall(os.Getpid()) {
		stacks[os.Getpid()] = frames{p.mainStack(regions), !inC.Callbacks}
	}
	for _, t := range p.Threads {
		if t.Running && t.TID != 0 && (!t.IsGos || inCall(t.TID)) {
			stacks[t.TID] = frames{t.stack(regions), t.IsGos && !inC.Callbacks}
		}
	}
	for tid, stack := range stacks {
		sp, asleep := procfs.StackPointer(tid)
		if asleep {
			s.fromFrames(stack, sp)
		}
		othersRun = othersRun || !asleep || !stack.holds(sp)
	}
	for tid, stack := range stacks {
		if !s.Done() {
			s.fromFrames(stack, registers(tid, func(word uintptr) { s.take(word, anywhere) }))
		}
	}
	return othersRun, err
}

// frames is the stack of a thread that was in C when Go's memory was read.
type frames struct {
	Span
	// mayReturn says that if the thread is now on another stack, it has gone back to Go.
	// Otherwise it is in a callback, a coroutine or a signal handler, and any frame may be live.
	mayReturn bool
}

// redZone is how much a function that calls no other may use below its stack pointer.
const redZone = 128

func (f frames) holds(sp uintptr) bool { return f.Start+redZone <= sp && sp < f.End }

// fromFrames reads a stack from sp upwards. An sp of zero is not known.
func (s *Search) fromFrames(stack frames, sp uintptr) {
	if stack.holds(sp) {
		stack.Start = sp - redZone
	} else if stack.mayReturn && sp != 0 {
		return
	}
	s.takeAll(stack.Span, anywhere)
	s.drain()
}
