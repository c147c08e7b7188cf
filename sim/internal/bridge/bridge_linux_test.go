package bridge

import (
	"encoding/json"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/test/mutants"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

func TestMain(m *testing.M) { lifecycle.VerifyTestMain(m) }

func FuzzStartIsRefusedOrReadFaithfully(f *testing.F) {
	for _, line := range []string{
		`{"version":1,"kind":"a","envs":2,"workers":1,"mode":2,"config":{"x":[1]},"step_timeout":5,"restart_above":{"fds":3}}`,
		`{"version":2,"envs":"many"}`, `{"version":1,"envs":1e99}`, `{"version":"1"}`, `null`, `[`, ``,
	} {
		mutants.Add(f, []byte(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		start, err := ParseStart(line)
		if err != nil {
			return
		}
		require.Equal(t, Version, start.Version)
		text := testenv.Must(json.Marshal(start))
		assert.Equal(t, text, testenv.Must(json.Marshal(testenv.Must(ParseStart(text)))))
	})
}

func TestWriteToAPythonThatHasGoneIsNoError(t *testing.T) {
	for _, errno := range []unix.Errno{unix.EPIPE, unix.ECONNRESET, unix.ENOTCONN} {
		restore := sys.Inject(func(string) error { return errno })
		assert.NoError(t, (&Link{control: -1}).WriteLine(Hello{}))
		restore()
	}
}

func TestAcceptLeavesNothingWhicheverCallFails(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	testenv.FailEveryCall(t, func(s *lifecycle.Scope) error {
		pair := testenv.Must(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0))
		testenv.Check(unix.Close(pair[1]))
		t.Setenv(EnvVar, strconv.Itoa(pair[0]))
		_, err := Accept(s)
		return err
	}, nil)
}
