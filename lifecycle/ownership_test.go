package lifecycle_test

import (
	"errors"
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

func bytes(n int64) lifecycle.OwnOption { return lifecycle.Cost(lifecycle.Usage{Bytes: n}) }

func atMost(n int64) lifecycle.ScopeOption { return lifecycle.Limit(lifecycle.Usage{Bytes: n}) }

// room returns how many more bytes s accepts, up to 1000.
func room(s *lifecycle.Scope) (n int64) {
	probe := testenv.Must(s.Defer("probe", nothing))
	defer probe.Close()
	for n < 1000 && probe.SetCost(lifecycle.Usage{Bytes: n + 1}) == nil {
		n++
	}
	return n
}

func TestLimitErrorNamesScopeLimitAndHolders(t *testing.T) {
	noLeaks(t)
	run, j := lifecycle.NewScope("run", atMost(100)), new(journal)
	defer run.Close()
	episode := run.Child("episode", atMost(500))
	j.add(run, "small", bytes(10))
	j.add(episode, "frame", bytes(40))
	j.add(episode, "frame", bytes(40))

	_, err := episode.Defer("more", nothing, bytes(11))
	assert.ErrorIs(t, err, lifecycle.ErrLimit)
	assert.EqualError(t, err, "add run/episode/more: limit exceeded: scope run allows 100 B (Bytes), holds 90 B and is asked for 11 B more; "+
		"largest holders: run/episode/frame (80 B), run/small (10 B); close what is no longer needed, or raise the limit")
	assert.EqualValues(t, 10, room(episode))
	require.NoError(t, episode.Close())
	assert.EqualValues(t, 90, room(run))
}

func TestKernelShortageNamesTheHolders(t *testing.T) {
	s := checked(t)
	new(journal).add(s, "hog", lifecycle.Cost(lifecycle.Usage{FDs: 900, Bytes: 1 << 30}))
	for errno, want := range map[syscall.Errno]string{
		syscall.EMFILE: "hog (900 descriptors)", syscall.ENOMEM: "hog (1 GiB)", syscall.ENOSPC: "free space",
	} {
		_, err := lifecycle.Acquire(s.Child("c"), "x", func() (int, error) { return 0, fmt.Errorf("C: %w", errno) }, ignore)
		assert.ErrorIs(t, err, errno)
		assert.ErrorContains(t, err, want)
	}
}

func TestMoveCarriesChargesAndKeepsTheHandle(t *testing.T) {
	root, j := checked(t), new(journal)
	from, to := root.Child("from", atMost(100)), root.Child("to", atMost(50))
	box := from.Child("box")
	inner := box.Child("inner", atMost(45))
	h := j.add(inner, "a", bytes(30))
	extra := j.add(box, "b", bytes(30))

	assert.ErrorIs(t, box.Handle().MoveTo(to), lifecycle.ErrLimit)
	assert.Equal(t, []int64{40, 50}, []int64{room(from), room(to)})
	require.NoError(t, extra.Close())
	require.NoError(t, box.Handle().MoveTo(to))
	assert.Equal(t, []int64{100, 20, 20, 15}, []int64{room(from), room(to), room(box), room(inner)})

	require.NoError(t, h.MoveTo(from))
	require.NoError(t, to.Close())
	assert.EqualValues(t, 70, room(from))
	require.NoError(t, h.Close())
	assert.Equal(t, "b a", j.String())
}

func TestRootCanBeAdoptedButNeverByItsDescendant(t *testing.T) {
	parent, j := checked(t).Child("parent"), new(journal)
	root := lifecycle.NewScope("root")
	j.add(root, "a")
	assert.ErrorContains(t, root.Handle().MoveTo(root.Child("c").Child("d")), "into itself or its descendant")
	assert.ErrorContains(t, root.Handle().MoveTo(root), "into itself or its descendant")
	require.NoError(t, root.Handle().MoveTo(parent))
	require.NoError(t, parent.Close())
	assert.Equal(t, "a", j.String())
}

func TestSharedValueLivesUntilItsLastOwnerAndCountsOnce(t *testing.T) {
	top, j := checked(t).Child("top", atMost(100)), new(journal)
	x, y := top.Child("x"), top.Child("y", atMost(70))
	first := j.own(x, "v", bytes(60))
	second := testenv.Must(first.Share(y))
	assert.Equal(t, lifecycle.Usage{Resources: 1, Bytes: 60}, top.Usage())
	assert.ErrorIs(t, first.Handle().SetCost(lifecycle.Usage{Bytes: 80}), lifecycle.ErrLimit, "the other owner's limit holds too")
	require.NoError(t, first.Handle().SetCost(lifecycle.Usage{Bytes: 65}))

	require.NoError(t, x.Close())
	assert.ErrorIs(t, first.Use(ignore), lifecycle.ErrClosed)
	assert.NoError(t, second.Use(func(v string) error { assert.Equal(t, "v", v); return nil }))
	assert.Equal(t, []int64{35, 5}, []int64{room(top), room(y)})
	assert.Empty(t, j.String())
	require.NoError(t, second.Close())
	assert.Equal(t, "v", j.String())
	assert.EqualValues(t, 100, room(top))
}

func TestDependentsCloseFirstInAnyScope(t *testing.T) {
	root, j := checked(t), new(journal)
	here, elsewhere := root.Child("here"), root.Child("elsewhere")
	runtime := j.own(here, "runtime")
	datatype := j.own(elsewhere, "datatype", lifecycle.DependsOn(runtime.Handle()))
	testenv.Must(datatype.Share(root))
	j.addThen(root, "request", func() error { return errors.Join(datatype.Use(ignore), runtime.Use(ignore)) },
		lifecycle.DependsOn(datatype.Handle(), here.Handle()))

	require.NoError(t, here.Close())
	assert.Equal(t, "request datatype runtime", j.String())
	lifecycle.AssertEmpty(t, root)

	_, err := lifecycle.Acquire(root, "late", func() (string, error) { return "", errA }, j.release, lifecycle.DependsOn(runtime.Handle()))
	assert.ErrorIs(t, err, lifecycle.ErrClosed)
	assert.ErrorContains(t, err, "dependency "+here.Path()+"/runtime")
}

func TestDependentMayCloseItsDependency(t *testing.T) {
	s, j := checked(t), new(journal)
	client := j.add(s, "client")
	require.NoError(t, j.addThen(s, "buffer", client.Close, lifecycle.DependsOn(client)).Close())
	assert.Equal(t, "buffer client", j.String())
}

func TestDependencyCycleIsRefused(t *testing.T) {
	s, j := checked(t).Child("s"), new(journal)
	a := j.add(s, "a")
	b := j.add(s, "b", lifecycle.DependsOn(a))
	c := j.add(s, "c", lifecycle.DependsOn(b))
	box := s.Child("box")
	inner := j.add(box, "inner")
	require.NoError(t, box.Handle().AddDependency(c))

	for _, err := range []error{a.AddDependency(c), a.AddDependency(a), box.Handle().AddDependency(inner), a.MoveTo(box)} {
		assert.ErrorContains(t, err, "dependency cycle")
	}
	require.NoError(t, a.Close())
	assert.Equal(t, "inner c b a", j.String())
	assert.ErrorIs(t, s.Handle().AddDependency(a), lifecycle.ErrClosed)
}

func TestDependencyCannotBeAddedBehindOtherOwners(t *testing.T) {
	s, j := checked(t), new(journal)
	runtime, r := j.add(s, "runtime"), j.own(s, "v")
	twin := testenv.Must(r.Share(s))
	assert.ErrorContains(t, r.Handle().AddDependency(runtime), "before sharing")
	require.NoError(t, twin.Close())
	assert.NoError(t, r.Handle().AddDependency(runtime))
}
