//go:build !tenure_posix

package dirwatch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/sys"
)

// A notifier is a fanotify group that watches one directory, for all its Watches. It is
// never closed, because that takes the kernel milliseconds. An idle one may be given
// another directory.
type notifier struct {
	fd    int
	dir   sys.FileID
	users int

	serial     uint64 // counts the events that have been read
	overflowed uint64 // is the serial at which events were last lost
	made       map[string]making
}

// A making is the last time that this process added a name.
type making struct {
	serial    uint64
	contested bool // says that another process added it too, and that the order is not known
}

// notifiers guards the fields of each as well.
var notifiers struct {
	sync.Mutex
	all []*notifier
	buf [8 << 10]byte
}

var (
	errContested = errors.New("this process and another have both made that name")
	errOverflow  = errors.New("too many names were made at once for the kernel to report them all")
)

// Holds reports whether a descriptor is one that this package keeps for life.
func Holds(fd int) bool {
	notifiers.Lock()
	defer notifiers.Unlock()
	return slices.ContainsFunc(notifiers.all, func(n *notifier) bool { return n.fd == fd })
}

// subscribe returns the notifier of a directory, and its serial so far.
func subscribe(dir string, id sys.FileID) (*notifier, uint64, error) {
	notifiers.Lock()
	defer notifiers.Unlock()
	n, err := notifierFor(id)
	if err != nil {
		return nil, 0, err
	}
	// Marking again costs little, and the inode may be a new directory's by now.
	err = sys.Call("fanotify_mark", func() error {
		return unix.FanotifyMark(n.fd, unix.FAN_MARK_ADD|unix.FAN_MARK_ONLYDIR, unix.FAN_CREATE|unix.FAN_MOVED_TO|unix.FAN_ONDIR, unix.AT_FDCWD, dir)
	})
	if err == nil {
		err = n.drain()
	}
	if err != nil {
		return nil, 0, err
	}
	n.users++
	return n, n.serial, nil
}

func notifierFor(dir sys.FileID) (*notifier, error) {
	for _, n := range notifiers.all {
		if n.dir == dir {
			return n, nil
		}
	}
	for _, n := range notifiers.all {
		if n.users == 0 {
			n.dir = dir
			return n, os.NewSyscallError("fanotify_mark", unix.FanotifyMark(n.fd, unix.FAN_MARK_FLUSH, 0, unix.AT_FDCWD, ""))
		}
	}
	fd, err := unix.FanotifyInit(unix.FAN_CLASS_NOTIF|unix.FAN_REPORT_DFID_NAME|unix.FAN_NONBLOCK|unix.FAN_CLOEXEC, unix.O_RDONLY)
	if err != nil {
		return nil, os.NewSyscallError("fanotify_init", err)
	}
	n := &notifier{fd: fd, dir: dir, made: map[string]making{}}
	notifiers.all = append(notifiers.all, n)
	return n, nil
}

func (n *notifier) unsubscribe() {
	notifiers.Lock()
	defer notifiers.Unlock()
	n.users--
	if n.users == 0 {
		clear(n.made)
	}
}

// eachSince offers each name that this process has added after a serial, and forgets
// those that no longer exist.
func (n *notifier) eachSince(serial uint64, exists func(name string, doubt error) bool) error {
	notifiers.Lock()
	defer notifiers.Unlock()
	err := n.drain()
	for name, m := range n.made {
		var doubt error
		if m.contested {
			doubt = errContested
		} else if m.serial < n.overflowed { // Another process may have made it again unseen.
			doubt = errOverflow
		}
		if m.serial > serial && !exists(name, doubt) {
			delete(n.made, name)
		}
	}
	if err == nil && n.overflowed > serial {
		return errOverflow
	}
	return err
}

// drain reads all events. The kernel merges an event into a like one that is still queued,
// so among those of one drain, the order in which two processes made a name is not known.
func (n *notifier) drain() error {
	start, self := n.serial, os.Getpid()
	others := map[string]bool{}
	for {
		size, err := unix.Read(n.fd, notifiers.buf[:])
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case errors.Is(err, unix.EAGAIN), size == 0:
			return nil
		case err != nil:
			return os.NewSyscallError("read fanotify", err)
		}
		for events := notifiers.buf[:size]; len(events) > 0; {
			var e event
			e, events = nextEvent(events)
			n.serial++
			switch m := n.made[e.name]; {
			case e.overflow:
				n.overflowed = n.serial
			case e.pid == self:
				n.made[e.name] = making{n.serial, others[e.name]}
			case m.serial > start:
				n.made[e.name], others[e.name] = making{m.serial, true}, true
			default:
				delete(n.made, e.name)
				others[e.name] = true
			}
		}
	}
}

type event struct {
	pid      int
	name     string
	overflow bool
}

// nextEvent reads a fanotify_event_metadata. The one record after it has a header of 4
// bytes, a file system id of 8, the directory's file_handle, and then the name.
func nextEvent(events []byte) (e event, rest []byte) {
	const recordToHandle, handleHeader = 12, 8
	order := binary.NativeEndian
	size, metadataSize, mask := order.Uint32(events), order.Uint16(events[6:]), order.Uint64(events[8:])
	e.pid, e.overflow = int(order.Uint32(events[20:])), mask&unix.FAN_Q_OVERFLOW != 0
	if !e.overflow {
		handle := events[metadataSize+recordToHandle : size]
		name, _, _ := bytes.Cut(handle[handleHeader+order.Uint32(handle):], []byte{0})
		e.name = string(name)
	}
	return e, events[size:]
}
