package supervisor

import (
	"syscall"
	"unsafe"
)

// Packages os, strconv and x/sys have all of this, but importing them would
// delay init.

// The runtime promises to keep this function as it is (go.dev/issue/67401).
//
//go:linkname auxiliaryVector runtime.getAuxv
func auxiliaryVector() []uintptr

// Privileged reports whether the kernel may have raised this program's rights when it
// started: by set-uid, set-gid or file capabilities.
func Privileged() bool {
	const atSecure = 23
	for pairs := auxiliaryVector(); len(pairs) >= 2; pairs = pairs[2:] {
		if pairs[0] == atSecure {
			return pairs[1] != 0
		}
	}
	return true
}

// ignoreSignals keeps a signal meant for the whole service from ending the
// supervisor first. The command does not inherit this: the runtime believes that
// it still handles them, and so resets them after the fork.
func ignoreSignals() {
	const sigIgn, maskSize = 1, 8
	action := [8]uintptr{sigIgn}
	for _, sig := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM} {
		_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&action)), 0, maskSize, 0, 0)
	}
}

// watchParent returns a pidfd of the owner, or -1. The end of the socket is not
// enough: C code that forks without exec leaves a copy of the owner's end open.
func watchParent() int {
	const sysPidfdOpen = 434
	fd, _, errno := syscall.RawSyscall(sysPidfdOpen, uintptr(syscall.Getppid()), 0, 0)
	if errno != 0 {
		return -1
	}
	return int(fd)
}

func nextOrder(control, owner int) Order {
	const pollIn = 1
	fds := [2]struct {
		fd              int32
		events, revents int16
	}{{fd: int32(control), events: pollIn}, {fd: int32(owner), events: pollIn}}
	for errno := syscall.EINTR; errno == syscall.EINTR; {
		_, _, errno = syscall.Syscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(&fds)), uintptr(len(fds)), 0, 0, 0, 0)
	}
	var order [1]byte
	if fds[1].revents != 0 || !readFull(control, order[:]) {
		return Kill
	}
	return Order(order[0])
}

// waitid waits for an exit, and leaves the child unreaped.
func waitid(idType, id, flags int) (exited bool) {
	var info [32]int32
	for errno := syscall.EINTR; errno == syscall.EINTR; {
		_, _, errno = syscall.Syscall6(syscall.SYS_WAITID, uintptr(idType), uintptr(id), uintptr(unsafe.Pointer(&info)),
			uintptr(syscall.WEXITED|syscall.WNOWAIT|syscall.WALL|flags), 0, 0)
	}
	return info[0] != 0
}

const anyChild, onePID = 0, 1

func awaitExit() { waitid(anyChild, 0, 0) }

func hasExited(pid int) bool { return waitid(onePID, pid, syscall.WNOHANG) }

// children lists the children of every thread of a process.
func children(process string) (pids []int) {
	dir := "/proc/" + process + "/task/"
	_, _, threads := syscall.ParseDirent(readAll(dir, syscall.Getdents), -1, nil)
	for _, thread := range threads {
		list, from := readAll(dir+thread+"/children", syscall.Read), 0
		for i, c := range list {
			if c == ' ' {
				if pid, ok := parse(string(list[from:i])); ok {
					pids = append(pids, pid)
				}
				from = i + 1
			}
		}
	}
	return pids
}

// readAll returns what it can: the process may end meanwhile.
func readAll(path string, read func(int, []byte) (int, error)) (data []byte) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer syscall.Close(fd) //nolint:errcheck // opened for reading
	var buf [4096]byte
	for {
		n, err := read(fd, buf[:])
		if n > 0 {
			data = append(data, buf[:n]...)
		} else if err != syscall.EINTR { //nolint:errorlint // a bare errno
			return data
		}
	}
}

func readFull(fd int, buf []byte) bool {
	for len(buf) > 0 {
		n, err := syscall.Read(fd, buf)
		if n > 0 {
			buf = buf[n:]
		} else if err != syscall.EINTR {
			return false
		}
	}
	return true
}

func parse(digits string) (n int, ok bool) {
	for _, d := range digits {
		if d < '0' || d > '9' {
			return 0, false
		}
		n = n*10 + int(d-'0')
	}
	return n, digits != ""
}

func format(n int) string {
	digit := string(rune('0' + n%10))
	if n < 10 {
		return digit
	}
	return format(n/10) + digit
}
