//go:build amd64 || arm64

package syshook

import (
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/sys"
)

func opened(fd int, o Opening) {
	var st unix.Stat_t
	if unix.Fstat(fd, &st) == nil { // Another goroutine may have closed it already.
		o.file = sys.IDOf(&st)
		openings.put(fd, o)
	}
}

// opening describes one by the caller. A finalizer may open a file for its own use.
func opening() Opening { return Opening{Signature: sign(), mayBeCollected: patched.InFinalizer()} }

func returnedDescriptor(c call) { opened(int(c.result), opening()) }

func placedDescriptor(c call) {
	o := opening()
	o.Placed = true
	opened(int(c.result), o)
}

func mayHaveReturnedDescriptor(c call) {
	const standardStreams = 3
	if fd := int(c.result); fd >= standardStreams && !openings.get(fd).Known() {
		o := opening()
		o.Guessed = true
		opened(fd, o)
	}
}

func filledPair(c call) {
	o := opening()
	for _, fd := range (*[2]int32)(c.p) {
		opened(int(fd), o)
	}
}

// received records the descriptors that have come over a socket.
func received(c call) {
	header := (*unix.Msghdr)(c.p)
	if header.Control == nil || header.Controllen == 0 {
		return
	}
	// The copy keeps a buffer on the caller's stack from being referred to by the heap.
	messages, _ := unix.ParseSocketControlMessage(slices.Clone(unsafe.Slice(header.Control, header.Controllen)))
	for _, m := range messages {
		fds, _ := unix.ParseUnixRights(&m) // It fails for the other kinds of message.
		for _, fd := range fds {
			opened(fd, opening())
		}
	}
}

func closing(number, _ uintptr) {
	fd := int(int32(number))
	o := openings.get(fd)
	defer openings.take(fd) // A check that no longer finds it here must find it among the forgotten.
	if !o.Known() || o.mayBeCollected || !patched.InFinalizer() || isPooledPipe(o.Stack) {
		return
	}
	if d, isOpen := procfs.Identify(fd); isOpen && d.File == o.file {
		forgottenDescriptors.add(o.Signature, NamedDescriptor{d, d.Describe()})
	}
}

// isPooledPipe reports whether package net has made a pipe for splice, which it leaves to the collector.
func isPooledPipe(stack origin.Stack) bool {
	return slices.ContainsFunc(stack.Frames(), func(f origin.Frame) bool { return f.Function == "internal/poll.newPipe" })
}
