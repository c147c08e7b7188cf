package proc_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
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
	roles["socket server"] = func([]string) { tellPid(testenv.Must(proc.Listener())) }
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
		path := t.TempDir() + "/s"
		for _, opt := range []proc.Option{nil, proc.UnixSocket(path), proc.UnixSocket(""), proc.Ready(answers)} {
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
		_, err := t.service(ctx, sh("echo no licence >&2; exit 9"), proc.Ready(answers))
		assert.Equal(t, 9, t.exitError(err).Code)
		assert.Equal(t, 1, strings.Count(err.Error(), "no licence"))

		starts := 0
		_, err = proc.StartOnPort(ctx, t.scope, func(int) *exec.Cmd { starts++; return sh("exit 9") }, t.mode...)
		assert.Equal(t, []int{9, 1}, []int{t.exitError(err).Code, starts})
		lifecycle.AssertEmpty(t, t.scope)
	})
}

func TestServiceThatHangsIsGivenUp(t *testing.T) {
	eachMode(t, func(t rig) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for want, giveUp := range []func(){cancel, func() { go t.scope.Close() }} { //nolint:errcheck // the test's cleanup waits for it
			_, err := t.service(ctx, exec.Command("sleep", "1000"), proc.Grace(forever), proc.Ready(func(_ context.Context, svc *proc.Service) error {
				giveUp()
				return answers(t.Context(), svc)
			}))
			assert.ErrorIs(t, err, []error{context.Canceled, lifecycle.ErrClosed}[want])
			assert.ErrorContains(t, err, "sleep (pid")
			ctx = t.Context()
		}
	})
}

func TestStolenPortIsRetriedAndNeverMistakenForTheService(t *testing.T) {
	eachMode(t, func(t rig) {
		testenv.Native(t)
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

func TestBadServiceInputLeavesNothing(t *testing.T) {
	r, dir := newRig(t), t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/precious", []byte("data"), 0o600))
	second := func(_ any, err error) error { return err }
	for want, err := range map[string]error{
		"choose another path": second(r.service(t.Context(), sh("true"), proc.UnixSocket(dir+"/precious"))),
		"107 bytes":           second(r.service(t.Context(), sh("true"), proc.UnixSocket(dir+strings.Repeat("x", 200)))),
		"no such file":        second(r.service(t.Context(), exec.Command(dir+"/missing"), proc.UnixSocket(dir+"/s"))),
		"install it":          second(r.service(t.Context(), exec.Command("no-such-program"))),
		"is for services":     second(r.try(sh("true"), proc.Ready(answers))),
		"function is nil":     second(proc.StartOnPort(t.Context(), r.scope, nil)),
		"a port is TCP":       second(proc.StartOnPort(t.Context(), r.scope, func(int) *exec.Cmd { return nil }, proc.UnixSocket(""))),
		"no listening socket": second(proc.Listener()),
	} {
		assert.ErrorContains(t, err, want)
	}
	assert.Len(t, testenv.Must(os.ReadDir(dir)), 1)
	testenv.FailEveryCall(t, func(s *lifecycle.Scope) error {
		return second(proc.StartService(t.Context(), s, exec.Command("sleep", "1000"), proc.UnixSocket(dir+"/s")))
	}, func(bool) { assert.NoFileExists(t, dir+"/s") })
}
