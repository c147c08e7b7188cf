//go:build linux || darwin

package stalls

import (
	"context"
	"errors"
	"io"
	"net"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/test/stalls/slowstart"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
)

func sleeper() *exec.Cmd { return exec.Command("sleep", "1000") }

// stopProcess returns once every thread of a process has stopped.
func (s *scene) stopProcess(pid int) {
	testenv.Check(syscall.Kill(pid, syscall.SIGSTOP))
	testenv.AwaitStop(s, pid)
}

// unreadWriter returns a Writer that blocks until the call has returned, and has the
// scene wait for a Write to have begun.
func (s *scene) unreadWriter() io.Writer {
	w := testenv.NewBlockedWriter()
	s.afterCall(w.Unblock)
	s.reached = w.Entered
	return w
}

func (s *scene) slowSupervisor() {
	if err := proc.CanSupervise(); err != nil {
		s.Skip(err)
	}
	s.Setenv(slowstart.Var, "1")
}

func TestProc(t *testing.T) {
	runRows(t, []row{
		{"Start", "slow supervisor", byContext | byOwner, func(s *scene) func() error {
			s.slowSupervisor()
			return func() error { return second(proc.Start(s.scope, exec.CommandContext(s.ctx, "true"))) }
		}},
		{"Start", "the thread is busy", byContext | byOwner, func(s *scene) func() error {
			owner := behindBusyThread(s)
			return func() error { return second(proc.Start(owner, exec.CommandContext(s.ctx, "true"))) }
		}},
		{"StartService", "the thread is busy", byContext | byOwner, func(s *scene) func() error {
			owner := behindBusyThread(s)
			return func() error { return second(proc.StartService(s.ctx, owner, sleeper())) }
		}},
		{"StartOnPort", "the thread is busy", byContext | byOwner, func(s *scene) func() error {
			owner := behindBusyThread(s)
			return func() error {
				return second(proc.StartOnPort(s.ctx, owner, func(int) *exec.Cmd { return sleeper() }))
			}
		}},
		{"StartService", "slow supervisor", byContext, func(s *scene) func() error {
			s.slowSupervisor()
			return func() error { return second(proc.StartService(s.ctx, s.scope, sleeper())) }
		}},
		{"StartService", "never ready", byContext | byOwner, func(s *scene) func() error {
			checked := make(chan struct{}, 1)
			s.reached = func() bool { return len(checked) > 0 }
			ready := proc.Ready(func(context.Context, *proc.Service) error {
				select {
				case checked <- struct{}{}:
				default:
				}
				return errors.New("not yet")
			})
			return func() error { return second(proc.StartService(s.ctx, s.scope, sleeper(), ready)) }
		}},
		{"StartOnPort", "never listens", byContext | byOwner, func(s *scene) func() error {
			return func() error {
				return second(proc.StartOnPort(s.ctx, s.scope, func(int) *exec.Cmd { return sleeper() }))
			}
		}},
		{"Wait", "stopped", byContext | byOwner, func(s *scene) func() error {
			p := testenv.Must(proc.Start(s.scope, sleeper()))
			s.stopProcess(p.Pid())
			return func() error { return p.Wait(s.ctx) }
		}},
		{"Wait", "stopped supervisor", byContext | byOwner, func(s *scene) func() error {
			p := testenv.Must(proc.Start(s.scope, sleeper()))
			if p.Guarantee() != proc.WholeTree {
				s.Skip("there is no supervisor")
			}
			s.stopProcess(testenv.Must(procfs.Stat(p.Pid())).Parent)
			return func() error { return p.Wait(s.ctx) }
		}},
		{"Wait", "output not read", byContext | byOwner, func(s *scene) func() error {
			cmd := exec.Command("yes")
			cmd.Stdout = s.unreadWriter()
			p := testenv.Must(proc.Start(s.scope, cmd))
			return func() error { return p.Wait(s.ctx) }
		}},
		{"Close", "ignores SIGTERM", byShutdown, func(s *scene) func() error {
			cmd := exec.Command("/bin/sh", "-c", "trap '' TERM; echo ready; exec sleep 1000")
			out := testenv.Must(cmd.StdoutPipe())
			p := testenv.Must(proc.Start(s.scope, cmd, proc.Grace(time.Hour)))
			testenv.Must(out.Read(make([]byte, 1)))
			s.want = nil
			return p.Close
		}},
		{"Dial", "not accepting", byContext | byOwner, dialFullQueue},
		{"Dial", "killed ahead of its turn", byShutdown, func(s *scene) func() error {
			s.scope = lifecycle.NewTestScope(s) // It is off the thread, which a release would keep busy.
			dial, release := dialFullQueue(s), make(chan struct{})
			testenv.Must(s.scope.Defer("slow", func() error { <-release; return nil }))
			s.afterCall(func() { close(release) })
			return dial
		}},
	})
}

func dialFullQueue(s *scene) func() error {
	svc := testenv.Must(proc.StartService(s.ctx, s.scope, sleeper()))
	// A queue of length zero holds one connection, and the kernel ignores the next.
	fd := s.listenerOf(svc)
	testenv.Check(errors.Join(unix.Listen(fd, 0), unix.Close(fd)))
	testenv.Must(s.outer.Add("first", testenv.Must(net.Dial("tcp", svc.Addr().String()))))
	return func() error { return second(svc.Dial(s.ctx)) }
}
