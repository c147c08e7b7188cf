package worker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"time"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/rank"
	"github.com/tenure/tenure/internal/reexec"
	"github.com/tenure/tenure/internal/segment"
	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/unexported"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
)

// startPatience is how long a program may take to reach Main.
const startPatience = time.Minute

// canStart refuses to start a copy of a program that would not serve, and that
// might start copies of its own.
func canStart() error {
	if errNoWorkers != nil {
		return errNoWorkers
	}
	if !mainCalled.Load() {
		return errors.New("this program has not called worker.Main; make that the first line of main, or of TestMain")
	}
	_, err := reexec.Program()
	return err
}

// launch starts a process in a new child of home, and waits until it serves. It also
// gives up when ctx ends or owner closes.
func launch(ctx context.Context, owner, home *lifecycle.Scope, index int, c config) (*session, error) {
	s := &session{config: c, index: index, output: new(capture)}
	s.output.sink = c.sink
	s.exited.Remote, s.settled.Remote = true, true
	s.progress.Remote, s.watchdog.Remote, s.output.changed.Remote = true, true, true
	_, err := home.Build("process", func(scope *lifecycle.Scope) error {
		s.scope = scope
		// Closing the scope ends every wait of the start. Build's close then waits for that one.
		stop := wait.OnExit(wait.Exits{Context: ctx, Owners: [2]wait.Owner{owner}}, func(error) { _ = scope.Close() })
		// No part of start may be overtaken by a Close.
		_, err := lifecycle.Acquire(scope, "calls", func() (*session, error) { return s, s.start() }, (*session).release)
		if err == nil {
			err = errs.Op("start", scope.Path(), s.awaitGreeting())
		}
		if givenUp := stop(); givenUp != nil {
			return errs.Op("start", scope.Path(), givenUp)
		}
		return err
	})
	return s, err
}

func (s *session) start() (err error) {
	g, size := segment.New(), int(unsafe.Sizeof(link{}))
	s.memory, err = lifecycle.Acquire(s.scope, "link", func() (*segment.Segment, error) {
		if err := g.CreateAnonymous("link", size, false); err != nil {
			return nil, g.ReleaseAfter(err)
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
	s.lender, s.origin = newLender(conn, s.timeout, s.recall), wait.Here()
	s.readerNeeded = make(chan struct{}, 1)
	go s.run()
	return nil
}

func (s *session) spawn(linkFile int) (conn *net.UnixConn, err error) {
	program, err := reexec.Program() // A Restart may come long after canStart.
	if err != nil {
		return nil, err
	}
	var inherited []*os.File
	defer func() {
		for _, f := range inherited {
			err = multierr.Append(err, f.Close())
		}
	}()
	_, err = lifecycle.Acquire(s.scope, "socket", func() (_ *net.UnixConn, err error) {
		dup, err := sys.Dup(linkFile)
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

	cmd := &exec.Cmd{Path: program, Args: os.Args, ExtraFiles: inherited, Stdout: os.Stdout, Stderr: s.output}
	if s.redirected {
		cmd.Stdout = s.output
	}
	cmd.Env = append(rank.Strip(slices.Concat(os.Environ(), s.env), os.Environ()), envVar+"="+strconv.Itoa(s.index))
	opts := []proc.Option{proc.Grace(s.grace), unexported.StandIns(standIns).(proc.Option)}
	if s.pinned {
		opts = append(opts, unexported.OnCPU(s.cpus[s.index%len(s.cpus)]).(proc.Option))
	}
	s.process, err = proc.Start(s.scope, cmd, opts...)
	return conn, err
}

// awaitGreeting waits for the worker to reach Main.
func (s *session) awaitGreeting() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	starting := func() bool { return !s.greeted }
	if s.waitWhile(wait.Exits{Timeout: startPatience}, starting) != nil {
		s.kill(killing{reason: fmt.Errorf("it was killed after %v", startPatience)})
		starting = func() bool { return true }  // A greeting now comes too late.
		_ = s.waitWhile(wait.Exits{}, starting) // It cannot fail with no exits.
	}
	switch {
	case s.quitting:
		return s.closedError()
	case !starting():
		return nil
	}
	e := *s.death
	e.Err = fmt.Errorf("%w before it reached worker.Main; call that first, whatever the arguments", e.Err)
	return &e
}
