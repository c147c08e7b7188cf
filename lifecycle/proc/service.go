package proc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync/atomic"
	"time"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/unexported"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
)

// A Service is a [Process] that listens on a socket. As with any embedded pointer,
// the methods that it has from Process cannot be called on a nil *Service.
type Service struct {
	*Process
	addr net.Addr
}

// Addr returns the address at which the service listens.
func (s *Service) Addr() net.Addr {
	if s == nil {
		return nil
	}
	return s.addr
}

// Dial connects to the service. The connection is the caller's to close. If the
// service has ended, the error says how, and nothing is dialled: by then the
// address may be another's.
func (s *Service) Dial(ctx context.Context) (conn net.Conn, err error) {
	if s == nil || s.addr == nil {
		return nil, errs.Unmade("dial", "service", "proc.StartService")
	}
	if ctx == nil {
		return nil, s.fail("dial", errs.ErrNilContext)
	}
	if err := s.checkOpen(); err != nil {
		return nil, err
	}
	if s.gone.IsSet() {
		return nil, multierr.Append(s.fail("dial", os.ErrProcessDone), s.Wait(ctx))
	}
	// Connecting blocks while the queue of a service that does not accept is full.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	_ = wait.Do(wait.Exits{Owners: [2]wait.Owner{&s.closing}}, func() { // The lines below look at that exit.
		conn, err = new(net.Dialer).DialContext(ctx, s.addr.Network(), s.addr.String())
	}, cancel)
	switch {
	case err == nil:
	case s.closing.IsSet():
		err = unexported.ClosedError(s.Process)
	case s.isDoomed() && ctx.Err() == nil: // The refusal is an echo of the kill, as at a Shutdown's deadline.
		return nil, multierr.Append(s.fail("dial", err), s.Wait(ctx))
	}
	return conn, s.fail("dial", err)
}

// UnixSocket has [StartService] listen on a Unix socket instead of on loopback
// TCP. The file must not exist, and is removed when the service closes. A path
// that starts with "@" is abstract, and so leaves nothing after a crash; the
// empty path asks the kernel for such a name. Only Linux has those, and on Windows
// the option is not supported.
func UnixSocket(path string) Option {
	return option(func(c *config) { c.forService, c.unix, c.socketPath = "UnixSocket", true, path })
}

// Ready gives the test of whether a service has finished starting. It is called,
// with short pauses, until it returns nil. Its context ends when the service
// dies or the start is given up.
func Ready(check func(context.Context, *Service) error) Option {
	return option(func(c *config) { c.forService, c.ready = "Ready", check })
}

// startLimit bounds a start whose context has no deadline.
const startLimit = time.Minute

// StartService is [Start] for a server. It binds a loopback TCP port of the
// kernel's choice, or a [UnixSocket], and passes it down already listening, so
// there is no port to race for. It follows systemd's convention: the socket is
// descriptor 3, with LISTEN_FDS and LISTEN_PID set, and any ExtraFiles follow it.
// A Go server gets it from [Listener]. To learn its pid in time the command is
// started through /bin/sh, so argv[0] is its path. On Windows the socket is an
// inherited handle, whose number is in TENURE_LISTEN_HANDLE.
//
// Connections queue until the server accepts them, so without [Ready] it returns
// at once. With it, it waits until ctx ends, or for a minute if ctx has no
// deadline. A service that dies meanwhile gives its [*ExitError] at once. ctx
// does not bound the service's life, but one that has already ended starts nothing.
// On error nothing is left.
func StartService(ctx context.Context, s *lifecycle.Scope, cmd *exec.Cmd, opts ...Option) (*Service, error) {
	c := newConfig(opts)
	c.listens = true
	p, err := start(ctx, s, cmd, c)
	if err != nil {
		return nil, err
	}
	svc := &Service{p, p.socket.addr}
	if c.ready == nil {
		return svc, nil
	}
	if err := svc.awaitReady(ctx, s, c.ready); err != nil {
		return nil, err
	}
	return svc, nil
}

// awaitReady closes the service unless it becomes ready.
func (s *Service) awaitReady(ctx context.Context, owner *lifecycle.Scope, ready func(context.Context, *Service) error) (err error) {
	succeeded := false
	defer func() {
		if !succeeded {
			s.kill() // It never served anyone, so it needs no grace.
			err = multierr.Append(err, s.Close())
		}
	}()
	if ctx == nil {
		return s.fail("start", errs.ErrNilContext)
	}
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = wait.WithTimeout(ctx, startLimit)
		defer cancel()
	}
	attempt, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	// Killing it also wakes a check that is blocked reading from it.
	spare := context.AfterFunc(attempt, s.kill)
	go func() {
		giveUp(cmp.Or(wait.For(&s.gone, wait.Exits{Context: attempt, Owners: [2]wait.Owner{owner}}), os.ErrProcessDone))
	}()

	var last error
	for pause := 500 * time.Microsecond; attempt.Err() == nil; pause = min(pause*3/2, 50*time.Millisecond) {
		last = ready(attempt, s)
		if errors.Is(last, errPortTaken) {
			return s.fail("start", last)
		}
		succeeded = last == nil && spare()
		if succeeded {
			return nil
		}
		_ = wait.Sleep(pause, wait.Exits{Context: attempt}) // The loop looks at that.
	}

	cause := context.Cause(attempt)
	s.finished.WaitUpTo(writerPatience) // It is dead or being killed, and its last words are wanted.
	s.collected.Store(true)
	if errors.Is(cause, os.ErrProcessDone) {
		return fmt.Errorf("service ended while starting: %w", s.exitError())
	}
	if last != nil {
		cause = fmt.Errorf("%w; the last check said: %s", cause, last.Error())
	}
	return s.fail("start", fmt.Errorf("not ready: %w%s", cause, s.streams.lastWords()))
}

var listenerTaken atomic.Bool

// Listener returns, in a service, the socket that [StartService] or systemd has
// passed down. It is the caller's to close, and can be taken only once.
func Listener() (net.Listener, error) {
	fd, passed := passedSocket()
	if !passed || listenerTaken.Swap(true) {
		return nil, errors.New("no listening socket is waiting for this process; start it with proc.StartService, and call Listener once")
	}
	f := os.NewFile(fd, "listener")
	l, err := net.FileListener(f)
	return l, multierr.Append(err, f.Close())
}
