//go:build !tenure_posix

package procmark

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/procfs"
)

// Bearers lists the other processes that bear this Mark or a later one, and have not
// exited. It makes a system call for each process on the machine.
func (m *Mark) Bearers() (list []procfs.Process, _ error) {
	if m.value == 0 {
		return nil, ErrNoRoom
	}
	tried := map[int]bool{os.Getpid(): true}
	// A daemon forks and exits. If it does so during the scan, its child is only in the next listing.
	for round, again := 0, true; again && round < 4; round++ {
		pids, err := procfs.PIDs()
		if err != nil {
			return nil, err
		}
		again = false
		isRecent := m.recent()
		for _, pid := range pids {
			if tried[pid] {
				continue
			}
			tried[pid] = true
			bears, err := m.isBorneBy(pid, isRecent(pid))
			if !bears {
				again = again || err != nil && isRecent(pid)
				continue
			}
			p, err := procfs.Stat(pid)
			if err != nil || p.Dead() {
				again = true
			} else {
				list = append(list, p)
			}
		}
	}
	return list, nil
}

// ValueOf returns the value that a bearer has inherited, or zero if it has gone.
func (m *Mark) ValueOf(pid int) uint64 {
	value, _ := procfs.SoftLimit(pid, m.carrier.title)
	return value
}

// recent returns the test of whether a pid may have been given out since the Mark was set.
func (m *Mark) recent() func(pid int) bool {
	from, to := m.lastPID, procfs.LastPID()
	return func(pid int) bool {
		if to < from { // The numbers have wrapped.
			return from < pid || pid <= to
		}
		return to == 0 || from < pid && pid <= to
	}
}

// isBorneBy takes the slow way, which another user's process needs, only for a recent one.
func (m *Mark) isBorneBy(pid int, recent bool) (bool, error) {
	var limit unix.Rlimit
	err := unix.Prlimit(pid, m.carrier.resource, nil, &limit)
	if recent && (errors.Is(err, unix.EPERM) || errors.Is(err, unix.EACCES)) {
		limit.Cur, err = procfs.SoftLimit(pid, m.carrier.title)
	}
	return limit.Cur>>serialBits == m.value>>serialBits && limit.Cur >= m.value, err
}
