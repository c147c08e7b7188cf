//go:build linux || darwin || windows

package proc_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
)

func tellPid(l net.Listener) {
	for {
		conn := testenv.Must(l.Accept())
		fmt.Fprint(conn, os.Getpid())
		testenv.Check(conn.Close())
	}
}

func init() {
	roles["socket server"] = func([]string) { servePassedSocket() }
	roles["port server"] = func(args []string) { tellPid(testenv.Must(net.Listen("tcp", "127.0.0.1:"+args[0]))) }
}

// answers is a readiness check that blocks until the service replies.
func answers(ctx context.Context, svc *proc.Service) error {
	conn, err := svc.Dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if reply, err := io.ReadAll(conn); err != nil || string(reply) != strconv.Itoa(svc.Pid()) {
		return errors.Join(err, fmt.Errorf("the reply was %q", reply))
	}
	return nil
}

func (r rig) service(ctx context.Context, cmd *exec.Cmd, opts ...proc.Option) (*proc.Service, error) {
	return proc.StartService(ctx, r.scope, cmd, append(opts, r.mode...)...)
}

func TestServiceGetsItsSocketAlreadyListening(t *testing.T) {
	eachMode(t, func(t rig) {
		testenv.Native(t)
		path := filepath.Join(shortDir(t.T), "s")
		for _, opt := range append(socketOptions(path), nil, proc.Ready(answers)) {
			ctx, cancel := context.WithCancel(t.Context())
			svc := testenv.Must(t.service(ctx, testenv.Command("socket server"), opt))
			cancel() // it bounds only the start
			require.NoError(t, answers(t.Context(), svc))
			require.NoError(t, svc.Close())
			assert.NoFileExists(t, path)
			assert.ErrorIs(t, answers(t.Context(), svc), lifecycle.ErrClosed)
		}
	})
}

func TestServiceThatDiesWhileStartingSaysWhyAtOnce(t *testing.T) {
	eachMode(t, func(t rig) {
		ctx, cancel := context.WithTimeout(t.Context(), forever)
		defer cancel()
		_, err := t.service(ctx, program("fail", "9", "no licence"), proc.Ready(answers))
		assert.Equal(t, 9, t.exitError(err).Code)
		assert.Equal(t, 1, strings.Count(err.Error(), "no licence"))

		starts := 0
		_, err = proc.StartOnPort(ctx, t.scope, func(int) *exec.Cmd { starts++; return program("fail", "9", "") }, t.mode...)
		assert.Equal(t, []int{9, 1}, []int{t.exitError(err).Code, starts})
		lifecycle.AssertEmpty(t, t.scope)
	})
}

func TestServiceThatHangsIsGivenUp(t *testing.T) {
	eachMode(t, func(t rig) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for want, giveUp := range []func(){cancel, func() { go t.scope.Close() }} { //nolint:errcheck // the test's cleanup waits for it
			cmd := program("sleep")
			_, err := t.service(ctx, cmd, proc.Grace(forever), proc.Ready(func(_ context.Context, svc *proc.Service) error {
				giveUp()
				return answers(t.Context(), svc)
			}))
			assert.ErrorIs(t, err, []error{context.Canceled, lifecycle.ErrClosed}[want])
			assert.ErrorContains(t, err, filepath.Base(cmd.Path)+" (pid")
			ctx = t.Context()
		}
	})
}

func TestStolenPortIsRetriedAndNeverMistakenForTheService(t *testing.T) {
	eachMode(t, func(t rig) {
		testenv.Native(t)
		skipUnderWine(t, "does not say which process holds a port")
		starts, thefts := 0, 2
		command := func(port int) *exec.Cmd {
			if starts++; starts <= thefts {
				testenv.Must(t.scope.Add("thief", testenv.Must(net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)))))
			}
			return testenv.Command("port server", strconv.Itoa(port))
		}
		svc := testenv.Must(proc.StartOnPort(t.Context(), t.scope, command, append(t.mode, proc.Ready(answers))...))
		assert.Equal(t, 3, starts)
		assert.NoError(t, answers(t.Context(), svc))

		thefts = 100
		_, err := proc.StartOnPort(t.Context(), t.scope, command, t.mode...)
		assert.ErrorContains(t, err, "each of 5 ports was taken")
		assert.Equal(t, 1, t.scope.Usage().Processes)
	})
}

// shortDir is t.TempDir with a path that leaves room for a socket's name.
func shortDir(t *testing.T) string {
	dir := testenv.Must(os.MkdirTemp("", "")) //nolint:usetesting // That one holds the test's name.
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	return dir
}

func second(_ any, err error) error { return err }

func TestBadServiceInputLeavesNothing(t *testing.T) {
	r := newRig(t)
	for want, err := range map[string]error{
		"install it":          second(r.service(t.Context(), exec.Command("no-such-program"))),
		"is for services":     second(r.try(program("true"), proc.Ready(answers))),
		"function is nil":     second(proc.StartOnPort(t.Context(), r.scope, nil)),
		"a port is TCP":       second(proc.StartOnPort(t.Context(), r.scope, func(int) *exec.Cmd { return nil }, proc.UnixSocket(""))),
		"no listening socket": second(proc.Listener()),
	} {
		assert.ErrorContains(t, err, want)
	}
	lifecycle.AssertEmpty(t, r.scope)
}

func TestPortOfADescendantCounts(t *testing.T) {
	testenv.Native(t)
	svc := testenv.Must(proc.StartOnPort(t.Context(), newRig(t).scope, func(port int) *exec.Cmd {
		return testenv.Command("wrapper", "port server", strconv.Itoa(port))
	}))
	conn := testenv.Must(svc.Dial(t.Context()))
	defer conn.Close()
	assert.True(t, alive(string(testenv.Must(io.ReadAll(conn)))))
}
