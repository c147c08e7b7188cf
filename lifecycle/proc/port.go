package proc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"sync"

	"github.com/tenure/tenure/lifecycle"
)

const portAttempts = 5

var errPortTaken = errors.New("another process took its port")

// promised holds the ports of services that are starting, and may not have
// bound them yet.
var promised sync.Map

// StartOnPort is [StartService] for a program that only takes a port number. It
// calls command with a free loopback port, starts the result, and waits until
// that process or a descendant listens on the port, and then for any [Ready].
//
// Another process can take the port first. That is never mistaken for the
// service being ready: it is tried again on a new port, five times in all. Any
// other death is returned at once.
func StartOnPort(ctx context.Context, s *lifecycle.Scope, command func(port int) *exec.Cmd, opts ...Option) (svc *Service, err error) {
	c := newConfig(opts)
	if command == nil {
		return nil, errors.New("start: the function is nil; pass one that makes the command for a port")
	}
	if c.unix {
		return nil, errors.New("start: option UnixSocket is for StartService; a port is TCP")
	}
	c.forService = ""
	for range portAttempts {
		var taken bool
		if svc, taken, err = tryPort(ctx, s, command, c); !taken {
			return svc, err
		}
	}
	return nil, fmt.Errorf("each of %d ports was taken; if the program can accept a socket, use StartService: %w", portAttempts, err)
}

func tryPort(ctx context.Context, s *lifecycle.Scope, command func(int) *exec.Cmd, c *config) (svc *Service, taken bool, err error) {
	addr, err := freePort()
	if err != nil {
		return nil, false, fmt.Errorf("start: finding a free port: %w", err)
	}
	defer promised.Delete(addr.Port)
	p, err := start(ctx, s, command(addr.Port), c)
	if err != nil {
		return nil, false, err
	}
	svc = &Service{p, addr}
	listening := false
	err = svc.awaitReady(ctx, s, func(ctx context.Context, svc *Service) error {
		if !listening {
			if err := svc.holdsPort(addr.Port); err != nil {
				return err
			}
		}
		listening = true
		if c.ready != nil {
			return c.ready(ctx, svc)
		}
		return nil
	})
	if err == nil {
		return svc, false, nil
	}
	var exit *ExitError
	if errors.As(err, &exit) && !listening {
		taken = bytes.Contains(bytes.ToLower(exit.Stderr), []byte("address already in use")) || !isFree(addr)
	}
	return nil, taken || errors.Is(err, errPortTaken), err
}

func freePort() (*net.TCPAddr, error) {
	for {
		l, err := listenTCP(0)
		if err != nil {
			return nil, err
		}
		addr := l.addr.(*net.TCPAddr)
		if err := l.closeFile(); err != nil {
			return nil, err
		}
		if _, busy := promised.LoadOrStore(addr.Port, nil); !busy {
			return addr, nil
		}
	}
}

func isFree(addr *net.TCPAddr) bool {
	l, err := listenTCP(addr.Port)
	return err == nil && l.closeFile() == nil
}

// holdsPort returns nil if the tree, and nobody else, listens on the port. It does
// not connect, since some servers serve only their first client.
func (s *Service) holdsPort(port int) error {
	addr, err := s.listensAt(port)
	switch {
	case err != nil:
		return err
	case !addr.IsValid():
		return fmt.Errorf("nothing listens on port %d", port)
	case !addr.IsUnspecified(): // "localhost" may have meant ::1
		s.addr = &net.TCPAddr{IP: addr.AsSlice(), Port: port}
	}
	return nil
}
