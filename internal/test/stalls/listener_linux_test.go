package stalls

import (
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/lifecycle/proc"
)

// listenerOf returns a copy of a service's socket.
func (s *scene) listenerOf(svc *proc.Service) int {
	pidfd, err := unix.PidfdOpen(svc.Pid(), 0)
	if err != nil {
		s.Skip(err)
	}
	defer unix.Close(pidfd) //nolint:errcheck // only ever read
	fd, err := unix.PidfdGetfd(pidfd, 3, 0)
	if err != nil {
		s.Skip(err)
	}
	return fd
}
