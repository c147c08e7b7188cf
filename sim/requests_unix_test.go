//go:build linux || darwin

package sim_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/sim"
	"github.com/tenure/tenure/sim/internal/bridge"
)

var _ = sim.DefineMethod(corridors, "move", func(c *corridor, to struct{ Position int8 }) (earlier int, _ error) {
	earlier, c.position = c.position, int(to.Position)
	return earlier, nil
})

// shareCorridors serves two corridors in this process, to a Python that has hung up.
func shareCorridors(t *testing.T, s *lifecycle.Scope, mode sim.ResetMode) (sim.Request, error) {
	pair := testenv.Must(syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0))
	testenv.Check(syscall.Close(pair[1]))
	t.Setenv(bridge.EnvVar, strconv.Itoa(pair[0]))
	link, err := bridge.Accept(s)
	if err != nil {
		return nil, err
	}
	b, err := corridors.Start(context.Background(), s, 2, 2, sim.AutoReset(mode))
	if err != nil {
		return nil, err
	}
	return sim.Share(s, b, link)
}

func TestEverySystemCallOfServingMayFail(t *testing.T) {
	testenv.Native(t)
	testenv.Tracing(t, tracing.Off)
	testenv.FailEveryCall(t, func(s *lifecycle.Scope) error { return second(shareCorridors(t, s, sim.NextStep)) }, nil)
}

// A script has four bytes for each request: its op, an entry of "chosen" for each environment, and its count.
func FuzzNoRequestsSpoilAServedBatch(f *testing.F) {
	for mode, call := range []string{
		`{"method": "move", "env": 1, "argument": {"position": 5}, "lasting": true}`,
		`{"method": "move", "env": -1, "trial": true}`,
		`{"method": "move", "getter": true, "argument": [`,
	} {
		f.Add(uint8(mode), []byte{2, 0, 0, 0, 1, 2, 9, 0, 5, 0, 0, 0, 2, 0, 0, 0, 3, 1, 0, 0, 5, 0, 0, 0, 4, 0, 0, 0, 4, 0, 0, 200, 3, 0, 1, 0, 0, 0, 0, 0}, []byte(call))
	}
	f.Fuzz(func(t *testing.T, mode uint8, script, call []byte) {
		request := testenv.Must(shareCorridors(t, lifecycle.NewTestScope(t), sim.ResetMode(mode%3)))
		for r := range slices.Chunk(script[:len(script)&^3], 4) {
			result, err := request(bridge.Op(r[0]%7), r[1:3], uint32(r[3]), call)
			require.False(t, errors.As(err, new(*errs.Panic)), err)
			testenv.Must(json.Marshal(result))
		}
		both := []uint8{bridge.Seeded, bridge.Seeded}
		require.NoError(t, errors.Join(second(request(bridge.OpReset, both, 0, nil)), second(request(bridge.OpStep, nil, 0, nil))))
	})
}
