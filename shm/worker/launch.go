package worker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"time"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/segment"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
)

const ownBinary = "/proc/self/exe"

// startPatience is how long a program may take to reach Main.
const startPatience = time.Minute

// canStart refuses to start a copy of a program that would not serve, and that
// might start copies of its own.
func canStart() error {
	if !mainCalled.Load() {
		return errors.New("this program has not called worker.Main; make that the first line of main, or of TestMain")
	}
	if _, err := os.Stat(ownBinary); err != nil && runtime.GOOS == "linux" {
		return fmt.Errorf("this program cannot find itself; mount /proc: %w", err)
	}
	if info, ok := debug.ReadBuildInfo(); ok && slices.ContainsFunc(info.Settings, func(s debug.BuildSetting) bool {
		return s.Key == "-buildmode" && s.Value != "exe" && s.Value != "pie"
	}) {
		return fmt.Errorf("%w: this Go code is a library inside another program, so it cannot be started again", errors.ErrUnsupported)
	}
	return nil
}

// launch starts a process in a new child of home, and waits until it serves.
func launch(home *lifecycle.Scope, index int, c config) (*session, error) {
	s := &session{config: c, index: index, output: &capture{to: c.output}, needed: make(chan struct{}, 1), settled: make(chan struct{})}
	_, err := home.Build("process", func(scope *lifecycle.Scope) error {
		s.scope = scope
		// The rest of this must not be overtaken by a Close.
		_, err := lifecycle.Acquire(scope, "calls", func() (*session, error) { return s, s.start() }, (*session).stop)
		return err
	})
	return s, err
}

func (s *session) start() (err error) {
	g, size := segment.New(), int(unsafe.Sizeof(link{}))
	s.memory, err = lifecycle.Acquire(s.scope, "link", func() (*segment.Segment, error) {
		if err := g.CreateAnonymous("link", size, false); err != nil {
			return nil, multierr.Append(err, g.Release())
		}
		return g, nil
	}, (*segment.Segment).Release, lifecycle.Cost(lifecycle.Usage{FDs: 1, Mappings: 1, Bytes: int64(size)}))
	if err != nil {
		return err
	}
	s.memory.Handle().SetBacking(g.Backing())
	s.link = linkAt(g.Mem)

	conn, err := s.spawn(g.FD)
	if err != nil {
		return err
	}
	if err := s.greet(conn); err != nil {
		return err
	}
	s.lender = &lender{conn: conn, ids: map[*segment.Segment]uint64{}, gone: s.process.Done(), giveUp: func(reason error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.kill(reason)
	}}
	go s.run()
	return nil
}

func (s *session) spawn(linkFD int) (conn *net.UnixConn, err error) {
	var inherited []*os.File
	defer func() {
		for _, f := range inherited {
			err = multierr.Append(err, f.Close())
		}
	}()
	_, err = lifecycle.Acquire(s.scope, "socket", func() (_ *net.UnixConn, err error) {
		dup, err := sys.Dup(linkFD)
		if err != nil {
			return nil, err
		}
		inherited = append(inherited, os.NewFile(uintptr(dup), "link"))
		ours, theirs, err := sys.Socketpair()
		if err != nil {
			return nil, err
		}
		inherited = append(inherited, os.NewFile(uintptr(theirs), "socket"))
		conn, err = unixConn(ours)
		return conn, err
	}, (*net.UnixConn).Close, lifecycle.Cost(lifecycle.Usage{FDs: 1}))
	if err != nil {
		return nil, err
	}

	cmd := &exec.Cmd{Path: ownBinary, Args: os.Args, ExtraFiles: inherited, Stdout: os.Stdout, Stderr: s.output}
	if s.redirected {
		cmd.Stdout = s.output
	}
	cmd.Env = append(slices.Concat(os.Environ(), s.env), envVar+"="+strconv.Itoa(s.index))
	s.process, err = proc.Start(s.scope, cmd, proc.Grace(s.grace))
	return conn, err
}

// greet waits for the worker to reach Main.
func (s *session) greet(conn *net.UnixConn) error {
	closing := s.scope.Context()
	err := conn.SetDeadline(time.Now().Add(startPatience))
	defer context.AfterFunc(closing, func() { _ = s.process.Signal(os.Kill) })()
	if err == nil {
		_, err = readAnswer(conn)
	}
	if err == nil {
		return nil
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		s.kill(fmt.Errorf("it was killed after %v", startPatience))
	}
	// Its socket has closed, so it is on its way out unless it closed that itself.
	overdue := time.AfterFunc(s.grace, func() { _ = s.process.Signal(os.Kill) })
	defer overdue.Stop()
	e := s.obituary(s.process.Wait(context.Background()))
	if closing.Err() != nil {
		return lifecycle.ErrClosed
	}
	e.Err = fmt.Errorf("%w before it reached worker.Main; call that first, whatever the arguments", e.Err)
	return e
}
