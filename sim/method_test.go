//go:build linux || darwin || windows

package sim_test

import (
	"errors"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
	"github.com/tenure/tenure/sim"
)

// SetLevel returns the earlier level. One below zero misbehaves as that action would.
func (w *walk) SetLevel(level int) (earlier int, err error) {
	if level < 0 {
		_, err = w.Step([]int32{int32(level)}, nil)
		return 0, err
	}
	earlier, w.Level = w.Level, level
	return earlier, nil
}

var (
	level   = sim.DefineMethod(walker, "level", (*walk).SetLevel)
	save    = sim.DefineMethod(walker, "save", func(w *walk, _ struct{}) (frame, error) { return w.frame, nil })
	restore = sim.DefineMethod(walker, "restore", func(w *walk, f frame) (struct{}, error) {
		w.frame = f
		return struct{}{}, nil
	})
)

func TestMethodReachesOneEnvironment(t *testing.T) {
	ctx := t.Context()
	for _, s := range []*lifecycle.Scope{checked(t), checked(t).Child("thread", lifecycle.OnThread())} {
		for _, n := range possible(0, 2) {
			b := testenv.Must(walker.Start(ctx, s, 4, settings{}, workers(n)))
			assert.Zero(t, testenv.Must(level.Call(ctx, b, 3, 5)))
			assert.Equal(t, 5, testenv.Must(level.Call(ctx, b, 3, 6)))
			require.NoError(t, b.Reset(ctx, 0))
			for i, o := range b.Observations() {
				assert.Equal(t, []int{i, 6 * (i / 3)}, []int{o.Index, o.Level})
			}

			saved := testenv.Must(save.Call(ctx, b, 2, struct{}{}))
			require.NoError(t, b.Step(ctx))
			want := describe(b, 2)
			require.NoError(t, errors.Join(b.Step(ctx), second(restore.Call(ctx, b, 2, saved)), b.Step(ctx)))
			assert.Equal(t, want, describe(b, 2))
		}
	}
}

func TestMethodThatFails(t *testing.T) {
	for name, c := range map[string]struct {
		level, workers int
		failed         []bool
		want           string
	}{
		"error here":        {fail, 0, []bool{false, false}, "call level in .*EOF"},
		"error in a worker": {fail, 1, []bool{false, false}, "worker 0 .*EOF"},
		"panic here":        {panics, 0, []bool{false, true}, "environment 1: panic: boom"},
		"panic in a worker": {panics, 1, []bool{false, true}, "environment 1: .*panic: boom"},
		"crash":             {crash, 1, []bool{true, true}, "(?s)environments 0 1: .*assertion failed"},
	} {
		t.Run(name, func(t *testing.T) {
			needWorkers(t, c.workers)
			b, ctx := started(t, 2, settings{}, workers(c.workers)), t.Context()
			require.NoError(t, level.Set(ctx, b, 1, 4))
			assert.Regexp(t, c.want, level.Set(ctx, b, 1, c.level))
			assert.Equal(t, c.failed, []bool{b.Err(0) != nil, b.Err(1) != nil})
			if c.failed[1] {
				assert.ErrorIs(t, second(level.Call(ctx, b, 1, 0)), b.Err(1))
			}
			require.NoError(t, b.Reset(ctx, 0))
			assert.Equal(t, 4, b.Observation(1)[0].Level)
		})
	}
}

func TestInfoComesWithEachObservation(t *testing.T) {
	for mode, last := range map[sim.ResetMode]int{sim.NextStep: 2, sim.SameStep: 0} {
		b := started(t, 2, settings{}, sim.AutoReset(mode), someWorkers)
		assert.Equal(t, []progress{{0, true}, {0, false}}, []progress{walkInfo.Of(b, 0), walkInfo.Of(b, 1)})
		require.NoError(t, errors.Join(b.Step(t.Context()), b.Step(t.Context())))
		assert.Equal(t, []any{last, progress{2, true}, progress{}}, []any{walkInfo.Of(b, 0).Steps, walkInfo.Final(b, 0), walkInfo.Final(b, 1)})
		require.NoError(t, b.Close())
		assert.Zero(t, walkInfo.Of(b, 1))
		assert.Zero(t, walkInfo.Final(b, 0))
	}
}

func TestInstanceHasTheMethodsOfItsBatch(t *testing.T) {
	e := testenv.Must(walker.StartOne(t.Context(), checked(t), settings{}))
	require.NoError(t, level.Set(t.Context(), e.Batch(), 0, 2))
	assert.Equal(t, 2, testenv.Must(e.Reset(t.Context(), 4))[0].Level)
	assert.Equal(t, []any{uint64(4), progress{0, true}}, []any{e.Batch().Seed(0), walkInfo.Of(e.Batch(), 0)})
}

type otherWalk struct{ *walk }

// lateInfo is given its info by a test, which its workers do not run.
var lateInfo = sim.Define("late info", func(*lifecycle.Scope, int) (sim.Env[int32, frame], error) { return &walk{}, nil })

func TestMistakesInDefinitionsAreErrors(t *testing.T) {
	s, ctx := checked(t), t.Context()
	type kind = *sim.Kind[int, int32, frame]
	for want, spoil := range map[string]func(kind){
		"called twice":           func(k kind) { sim.DefineInfo(k, (*walk).Info); sim.DefineInfo(k, (*walk).Info) },
		"holds a Go pointer":     func(k kind) { sim.DefineInfo(k, func(*walk) string { return "" }) },
		"DefineInfo is nil":      func(k kind) { sim.DefineInfo(k, (func(*walk) int)(nil)) },
		"takes a sim_test.other": func(k kind) { sim.DefineInfo(k, otherWalk.Info) },
		`"level" is nil`:         func(k kind) { sim.DefineMethod(k, "level", (func(*walk, int) (int, error))(nil)) },
		`are named "level"`: func(k kind) {
			sim.DefineMethod(k, "level", (*walk).SetLevel)
			sim.DefineMethod(k, "level", (*walk).SetLevel)
		},
	} {
		k := sim.Define(want, func(*lifecycle.Scope, int) (sim.Env[int32, frame], error) { return &walk{}, nil })
		spoil(k)
		assert.ErrorContains(t, second(k.Start(ctx, s, 1, 0)), want)
	}

	defineLate()
	b := testenv.Must(lateInfo.Start(ctx, s, 1, 0))
	require.NoError(t, b.Reset(ctx, 0))
	assert.ErrorContains(t, level.Set(ctx, b, 0, 0), "the method is one of walk")
	assert.ErrorContains(t, misfit.Set(ctx, b, 0, 0), "takes a sim_test.otherWalk")
	assert.Zero(t, walkInfo.Of(b, 0))
}

var (
	defineLate = sync.OnceFunc(func() { sim.DefineInfo(lateInfo, (*walk).Info) })
	misfit     = sim.DefineMethod(lateInfo, "misfit", otherWalk.SetLevel)
)

// A reader observes the array of its config in two ways, and then where it runs.
type reader struct {
	scope *lifecycle.Scope
	table *shm.Array[int]
	kept  []int
}

var readers = sim.Define("reader", func(s *lifecycle.Scope, table *shm.Array[int]) (sim.Env[int, int], error) {
	return &reader{s, table, table.Data()}, nil
})

func (*reader) Sizes() (int, int) { return 1, 4 }

func (r *reader) Reset(_ uint64, obs []int) (err error) {
	if obs[0], err = r.table.At(0); err == nil {
		obs[1], obs[2], obs[3] = r.kept[0], sim.Index(r.scope), worker.Index()
	}
	return err
}

func (*reader) Step([]int, []int) (sim.Outcome, error) {
	os.Exit(3)
	return sim.Outcome{}, nil
}

var setTable = sim.DefineMethod(readers, "table", func(r *reader, table *shm.Array[int]) (struct{}, error) {
	r.table, r.kept = table, table.Data()
	return struct{}{}, nil
})

func TestArrayInASettingLasts(t *testing.T) {
	s, ctx := checked(t), t.Context()
	table := testenv.Must(shm.NewArray[int](s, shm.Shape{1}))
	b := testenv.Must(readers.Start(ctx, s, 1, nil, someWorkers))
	require.NoError(t, setTable.Set(ctx, b, 0, table))
	table.Data()[0] = 7
	require.NoError(t, b.Reset(ctx, 0))
	assert.Equal(t, []int{7, 7}, b.Observations()[:2])
}

func TestArrayInAConfigIsTheSameMemoryUntilItsOwnerClosesIt(t *testing.T) {
	s, ctx := checked(t), t.Context()
	for _, n := range possible(0, 2) {
		want := map[int][]int{0: {7, 7, 0, -1, 7, 7, 1, -1}, 2: {7, 7, 0, 0, 7, 7, 1, 1}}[n]
		table := testenv.Must(shm.NewArray[int](s, shm.Shape{1}))
		b := testenv.Must(readers.Start(ctx, s, 2, table, workers(n)))
		table.Data()[0] = 7
		require.NoError(t, b.Reset(ctx, 0))
		assert.Equal(t, want, b.Observations())
		if n > 0 {
			require.Error(t, b.Step(ctx))
			require.NoError(t, b.Reset(ctx, 0))
			assert.Equal(t, want, b.Observations(), "in the workers' replacements")
		}
		require.NoError(t, table.Close())
		assert.ErrorIs(t, b.Reset(ctx, 0), lifecycle.ErrClosed)
		require.NoError(t, b.Close())
	}
	assert.Equal(t, -1, sim.Index(s))
}
