//go:build amd64 || arm64

package syshook

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// A call is a system call that has succeeded.
type call struct {
	args   [6]uintptr
	result uintptr
	// These are the arguments that point to memory. A hook may move the stack, which those in args do not follow.
	p, q unsafe.Pointer
}

func (c call) fd(i int) int { return int(int32(c.args[i])) }

// A hook says what to do about one system call.
type hook struct {
	p, q   int // are the numbers of the arguments that point to memory, from one
	before func(a1, a2 uintptr)
	after  func(call)
}

// hooks is indexed by the number of the system call.
var hooks = func() (all [512]hook) {
	for _, trap := range []int{
		unix.SYS_SOCKET, unix.SYS_ACCEPT, unix.SYS_ACCEPT4, unix.SYS_DUP, unix.SYS_EPOLL_CREATE1, unix.SYS_EVENTFD2,
		unix.SYS_SIGNALFD4, unix.SYS_TIMERFD_CREATE, unix.SYS_INOTIFY_INIT1, unix.SYS_FANOTIFY_INIT, unix.SYS_MEMFD_CREATE,
		unix.SYS_MEMFD_SECRET, unix.SYS_PIDFD_OPEN, unix.SYS_PIDFD_GETFD, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD,
		unix.SYS_IO_URING_SETUP, unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_MQ_OPEN, unix.SYS_OPEN_TREE, unix.SYS_FSOPEN,
		unix.SYS_FSMOUNT, unix.SYS_FSPICK,
	} {
		all[trap].after = returnedDescriptor
	}
	// These return a descriptor for some of their commands.
	for _, trap := range []int{unix.SYS_IOCTL, unix.SYS_BPF, unix.SYS_SECCOMP, unix.SYS_LANDLOCK_CREATE_RULESET} {
		all[trap].after = mayHaveReturnedDescriptor
	}
	all[unix.SYS_DUP3].after = placedDescriptor
	all[unix.SYS_CLOSE].before = closing
	all[unix.SYS_FCNTL].after = func(c call) {
		if c.args[1] == unix.F_DUPFD || c.args[1] == unix.F_DUPFD_CLOEXEC {
			returnedDescriptor(c)
		}
	}
	all[unix.SYS_PIPE2] = hook{p: 1, after: filledPair}
	all[unix.SYS_SOCKETPAIR] = hook{p: 4, after: filledPair}
	all[unix.SYS_RECVMSG] = hook{p: 2, after: received}

	all[unix.SYS_OPENAT] = hook{p: 2, after: func(c call) { openedPath(c, c.fd(0), uint64(c.args[2])) }}
	all[unix.SYS_OPENAT2] = hook{p: 2, q: 3, after: func(c call) { openedPath(c, c.fd(0), (*unix.OpenHow)(c.q).Flags) }}
	all[unix.SYS_MKDIRAT] = hook{p: 2, after: func(c call) { named(c.fd(0), c.p) }}
	all[unix.SYS_MKNODAT] = all[unix.SYS_MKDIRAT]
	all[unix.SYS_SYMLINKAT] = hook{p: 3, after: func(c call) { named(c.fd(1), c.p) }}
	all[unix.SYS_LINKAT] = hook{p: 4, after: func(c call) { named(c.fd(2), c.p) }}
	all[unix.SYS_BIND] = hook{p: 2, after: bound}
	all[unix.SYS_UNLINKAT] = hook{p: 2, after: func(c call) { unlinked(c.fd(0), c.p) }}
	all[unix.SYS_RENAMEAT] = hook{p: 2, q: 4, after: func(c call) { renamed(c.fd(0), c.p, c.fd(2), c.q) }}
	all[unix.SYS_RENAMEAT2] = all[unix.SYS_RENAMEAT]

	all[unix.SYS_MMAP].after = mapped
	all[unix.SYS_MREMAP].after = remapped
	all[unix.SYS_MUNMAP].before = unmapping
	all[unix.SYS_SHMAT].after = attached
	all[unix.SYS_SHMDT].before = func(address, _ uintptr) { unmapping(address, 1) }
	all[unix.SYS_SHMGET].after = gotSegment
	all[unix.SYS_CLONE].after = forked
	addLegacyHooks(&all)
	return all
}()

// Interest says what the patched package syscall is to pass on of a system call.
func Interest(trap int) (before, after bool, p, q int) {
	h := hooks[trap]
	return h.before != nil, h.after != nil, h.p, h.q
}

// Before is the hook before a system call that releases something. Afterwards another
// goroutine may already have its number or address.
func Before(trap, a1, a2 uintptr) { hooks[trap].before(a1, a2) }

// After is the hook after a system call that has succeeded.
func After(trap uintptr, args [6]uintptr, result uintptr, p, q unsafe.Pointer) {
	hooks[trap].after(call{args, result, p, q})
}

func gotSegment(c call) {
	if c.args[2]&unix.IPC_CREAT != 0 && !Segment(int(c.result)).Known() || c.args[0] == unix.IPC_PRIVATE {
		segments.put(int(c.result), sign())
	}
}

func forked(c call) {
	if c.result != 0 {
		children.put(int(c.result), sign())
	}
}
