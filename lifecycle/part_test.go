package lifecycle_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

func valueOf[T any](r *lifecycle.Ref[T]) (T, error) {
	return lifecycle.Call(r, func(v T) (T, error) { return v, nil })
}

// closeUnder begins a Close, and returns once that has shut r and so waits for its users.
func closeUnder[T any](t *testing.T, r *lifecycle.Ref[T], closeIt func() error) <-chan error {
	closed := testenv.Go(closeIt)
	testenv.Until(t, "the close has begun", func() bool { return r.Use(ignore) != nil })
	return closed
}

func TestAPartIsNoEntryAndEndsWithItsWhole(t *testing.T) {
	s, j := checked(t), new(journal)
	polygon := j.own(s, "polygon")
	ring := lifecycle.Part(polygon, 7)
	point := lifecycle.Part(ring, "point")
	sameType := lifecycle.Part(polygon, "polygon")
	assert.Equal(t, 1, lifecycle.Footprint(s))

	for _, h := range []lifecycle.Handle{ring.Handle(), sameType.Handle()} {
		require.NoError(t, h.Close())
		for _, err := range []error{h.Detach(), h.MoveTo(s), h.SetCost(lifecycle.Usage{}), h.AddDependency(s.Handle()), errorOf(ring.Share(s))} {
			assert.ErrorContains(t, err, "polygon: ")
			assert.ErrorContains(t, err, "only a part of it")
		}
	}
	assert.Equal(t, "point", testenv.Must(valueOf(point)))
	j.add(s.Child("elsewhere"), "prepared", lifecycle.DependsOn(ring.Handle()))
	require.NoError(t, j.add(s, "index").AddDependency(point.Handle()))

	loan := testenv.Must(point.Borrow())
	closed := closeUnder(t, ring, polygon.Close)
	assert.Equal(t, "index prepared", j.String())
	loan.Return()
	require.NoError(t, testenv.Recv(t, closed))
	assert.Equal(t, "index prepared polygon", j.String())
	assert.ErrorIs(t, errorOf(point.Peek()), lifecycle.ErrClosed)
	assert.ErrorIs(t, lifecycle.Part[int, int](nil, 1).Use(ignore), lifecycle.ErrClosed)
}

func TestWhatIsHandedOverBecomesAPart(t *testing.T) {
	s, j := checked(t), new(journal)
	inner, outer := s.Child("inner"), s.Child("outer")
	context := j.own(outer, "context")
	ring := j.own(inner, "ring", lifecycle.DependsOn(context.Handle()))
	point := lifecycle.Part(ring, 1)
	j.add(outer, "prepared", lifecycle.DependsOn(ring.Handle()))
	polygon := j.own(s, "polygon", lifecycle.DependsOn(ring.Handle()))
	collection := j.own(s, "collection")
	require.NoError(t, lifecycle.HandOver(ring, polygon))
	require.NoError(t, lifecycle.HandOver(polygon, lifecycle.Part(collection, 0)))

	require.NoError(t, ring.Close())
	require.NoError(t, inner.Close())
	assert.Equal(t, 3, s.Usage().Resources)
	assert.Equal(t, "ring", testenv.Must(valueOf(ring)))
	assert.Equal(t, 1, testenv.Must(point.Peek()))
	assert.Empty(t, j.String())

	require.NoError(t, context.Close())
	assert.Equal(t, "prepared collection context", j.String())
	assert.ErrorContains(t, point.Use(ignore), "collection: already closed")
}

func TestAUserFromBeforeTheHandOverHoldsOffTheParent(t *testing.T) {
	s, j := checked(t), new(journal)
	for _, waiting := range []bool{false, true} {
		child, parent := j.own(s, "child"), j.own(s, "parent")
		loan := testenv.Must(child.Borrow())
		var childClosed <-chan error
		if waiting {
			childClosed = closeUnder(t, child, child.Close)
		}
		parentLoan := testenv.Must(parent.Borrow())
		closed := closeUnder(t, parent, parent.Close)
		require.NoError(t, lifecycle.HandOver(child, parent))
		parentLoan.Return()
		assert.ErrorIs(t, child.Use(ignore), lifecycle.ErrClosed)
		j.note("returned")
		loan.Return()
		require.NoError(t, testenv.Recv(t, closed))
		if waiting {
			require.NoError(t, testenv.Recv(t, childClosed))
		}
	}
	assert.Equal(t, "returned parent returned parent", j.String())
}

func TestTheCloseOfAParentInterruptsTheUsersOfItsChildren(t *testing.T) {
	s, j := checked(t), new(journal)
	var refs []*lifecycle.Ref[string]
	var users []<-chan error
	for _, name := range []string{"grandchild", "child", "sibling", "parent"} {
		blocked := newStage()
		r := j.own(s, name, lifecycle.Interrupt(func() { close(blocked.resume) }))
		refs, users = append(refs, r), append(users, testenv.Go(func() error { return r.Use(func(string) error { return blocked.hold() }) }))
		testenv.Recv(t, blocked.entered)
	}
	for _, pair := range [][2]int{{0, 1}, {1, 3}, {2, 3}} {
		require.NoError(t, lifecycle.HandOver(refs[pair[0]], refs[pair[1]]))
	}
	succeeds(t, append(users, testenv.Go(refs[3].Close))...)
	assert.Equal(t, "parent", j.String())
}

func TestAnInterruptThatPanicsLeavesNoUserOfTheParentAsleep(t *testing.T) {
	s, j, blocked := checked(t), new(journal), newStage()
	parent := j.own(s, "parent", lifecycle.Interrupt(func() { close(blocked.resume) }))
	require.NoError(t, lifecycle.HandOver(j.own(s, "child", lifecycle.Interrupt(func() { panic("boom") })), parent))
	used := testenv.Go(func() error { return parent.Use(func(string) error { return blocked.hold() }) })
	testenv.Recv(t, blocked.entered)
	succeeds(t, testenv.Go(func() error { assert.PanicsWithValue(t, "boom", func() { _ = parent.Close() }); return nil }), used)
	assert.Equal(t, "parent", j.String())
}

func TestAHandOverThatIsRefusedNeverFreesTwice(t *testing.T) {
	s, j := checked(t), new(journal)
	a, b, gone := j.own(s, "a"), j.own(s, "b"), j.own(s, "gone")
	require.NoError(t, gone.Close())
	assert.ErrorContains(t, lifecycle.HandOver(a, lifecycle.Part(a, 1)), "the same thing")
	assert.ErrorContains(t, lifecycle.HandOver(lifecycle.Part(a, 1), b), "only a part")
	assert.ErrorContains(t, lifecycle.HandOver[string, int](a, nil), "nil or zero")
	assert.ErrorIs(t, lifecycle.HandOver[int](nil, a), lifecycle.ErrClosed)
	assert.ErrorIs(t, lifecycle.HandOver(gone, a), lifecycle.ErrClosed)

	assert.ErrorIs(t, lifecycle.HandOver(j.own(s, "orphan"), gone), lifecycle.ErrClosed)
	shared := j.own(s, "shared")
	testenv.Must(shared.Share(s))
	assert.ErrorContains(t, lifecycle.HandOver(shared, a), "other owners")
	require.NoError(t, lifecycle.HandOver(b, a))
	assert.ErrorContains(t, lifecycle.HandOver(b, a), "only a part")
	assert.ErrorContains(t, lifecycle.HandOver(a, b), "the same thing")
	require.NoError(t, s.Close())
	assert.Equal(t, "gone a", j.String())
}

// A cObject stands for a C object, which frees the objects that it has taken.
type cObject struct {
	freed atomic.Int32
	mu    sync.Mutex
	taken []*cObject
}

func (n *cObject) free() error {
	n.freed.Add(1)
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, child := range n.taken {
		_ = child.free()
	}
	return nil
}

func TestNothingIsFreedUnderAUserOrTwiceAmidHandOvers(t *testing.T) {
	root := checked(t)
	for seed := range uint64(testenv.Rounds(300)) {
		s := root.Child("round")
		objects, refs := make([]cObject, 6), make([]*lifecycle.Ref[*cObject], 6)
		alive := func(n *cObject) error {
			assert.Zero(t, n.freed.Load(), "seed %d", seed)
			return nil
		}
		for i := range objects {
			refs[i] = testenv.Must(lifecycle.Own(s, fmt.Sprint(i), &objects[i], (*cObject).free))
			testenv.Must(s.Defer("dependent", func() error { return alive(&objects[i]) }, lifecycle.DependsOn(refs[i].Handle())))
		}
		var wg sync.WaitGroup
		for i := 1; i < len(objects); i++ {
			random := rand.New(rand.NewPCG(seed, uint64(i)))
			wg.Go(func() {
				parent := refs[random.IntN(i)]
				_ = parent.Use(func(p *cObject) error {
					return refs[i].Use(func(child *cObject) error {
						p.mu.Lock()
						p.taken = append(p.taken, child)
						p.mu.Unlock()
						assert.NoError(t, lifecycle.HandOver(refs[i], parent))
						return alive(child)
					})
				})
				_ = refs[random.IntN(len(refs))].Use(alive)
				assert.NoError(t, refs[random.IntN(len(refs))].Close())
			})
		}
		wg.Wait()
		require.NoError(t, s.Close())
		for i := range objects {
			require.EqualValues(t, 1, objects[i].freed.Load(), "seed %d", seed)
		}
	}
}
