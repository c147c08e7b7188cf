package lifecycle_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
)

// A node is the model of an entry: the plainest thing that keeps the contract.
type node struct {
	handle     lifecycle.Handle
	scope      *lifecycle.Scope
	ref        *lifecycle.Ref[string]
	name       string
	owners     *int
	parent     *node
	entries    []*node
	needs      []*node
	dependents []*node
	closed     bool
}

func (n *node) close(released *[]string) {
	if n.closed {
		return
	}
	n.closed = true
	for _, first := range [][]*node{n.dependents, n.entries} {
		for _, e := range slices.Backward(slices.Clone(first)) {
			e.close(released)
		}
	}
	if n.scope == nil {
		if *n.owners--; *n.owners == 0 {
			*released = append(*released, n.name)
		}
	}
}

func (n *node) join(s *node) {
	if n.parent != nil {
		n.parent.entries = slices.DeleteFunc(n.parent.entries, func(e *node) bool { return e == n })
	}
	n.parent, s.entries = s, append(s.entries, n)
	for _, on := range n.needs {
		if !slices.Contains(on.dependents, n) {
			on.dependents = append(on.dependents, n)
		}
	}
}

func (n *node) values(into map[*int]bool) map[*int]bool {
	if !n.closed && n.scope == nil {
		into[n.owners] = true
	}
	for _, e := range n.entries {
		e.values(into)
	}
	return into
}

func pick[T any](random *rand.Rand, from []T) T {
	return from[len(from)-1-random.IntN(min(len(from), 12))]
}

// TestRandomOperationsMatchTheModel compares every result, and the exact order
// of releases, on goroutines that each drive their own part of one tree.
func TestRandomOperationsMatchTheModel(t *testing.T) {
	top := checked(t).Child("top", lifecycle.Limit(lifecycle.Usage{Resources: 1 << 20}))
	var wg sync.WaitGroup
	for seed := range uint64(8) {
		wg.Go(func() { followModel(t, top.Child("part"), seed) })
	}
	wg.Wait()
	lifecycle.AssertEmpty(t, top)
}

func followModel(t *testing.T, part *lifecycle.Scope, seed uint64) {
	random, j := rand.New(rand.NewPCG(seed, 1)), new(journal)
	root := &node{scope: part, handle: part.Handle()}
	scopes, refs, all := []*node{root}, []*node(nil), []*node(nil)
	var want []string
	for step := range 1500 {
		s, name := pick(random, scopes), fmt.Sprint(step)
		if random.IntN(4) == 0 {
			s = root
		}
		var err error
		refused := s.closed
		switch op := random.IntN(10); {
		case op < 3 || len(refs) == 0:
			n := &node{name: name, owners: new(int)}
			var opts []lifecycle.OwnOption
			if len(refs) > 0 && op == 0 {
				on := pick(random, refs)
				n.needs, opts, refused = []*node{on}, append(opts, lifecycle.DependsOn(on.handle)), refused || on.closed
			}
			if n.ref, err = lifecycle.Own(s.scope, name, name, j.release, opts...); refused {
				want = append(want, name)
				break
			}
			n.handle, *n.owners = n.ref.Handle(), 1
			n.join(s)
			refs, all = append(refs, n), append(all, n)
		case op == 3:
			n := &node{scope: s.scope.Child(name), closed: s.closed}
			n.handle, refused = n.scope.Handle(), false
			n.join(s)
			scopes, all = append(scopes, n), append(all, n)
		case op == 4:
			n := pick(random, all)
			err, refused = n.handle.Close(), false
			n.close(&want)
		case op == 5 && s != root:
			err, refused = s.scope.Shutdown(t.Context()), false
			s.close(&want)
		case op == 6:
			n := pick(random, all)
			for up := s; up != nil; up = up.parent {
				refused = refused || up == n
			}
			if err, refused = n.handle.MoveTo(s.scope), refused || n.closed; !refused {
				n.join(s)
			}
		case op == 7:
			of := pick(random, refs)
			n := &node{name: of.name, owners: of.owners, needs: of.needs}
			if n.ref, err = of.ref.Share(s.scope); refused || of.closed {
				refused = true
				break
			}
			n.handle = n.ref.Handle()
			*n.owners++
			n.join(s)
			refs, all = append(refs, n), append(all, n)
		default:
			n := pick(random, refs)
			err, refused = n.ref.Use(ignore), n.closed
		}
		if refused != (err != nil) || !slices.Equal(want, j.read()) || len(s.values(map[*int]bool{})) != s.scope.Usage().Resources {
			t.Errorf("seed %d, step %d: refusal wanted: %v, got %v; usage %v\nwant %v\n got %v", seed, step, refused, err, s.scope.Usage(), want, j)
			return
		}
	}
	assert.NoError(t, part.Close())
	root.close(&want)
	assert.Equal(t, want, j.read())
}

// A resource checks what must hold under any interleaving.
type resource struct {
	users, released atomic.Int32
	needs           *resource
	shared          atomic.Bool
}

// A crowd is the state that racing goroutines all work on.
type crowd struct {
	t         *testing.T
	mu        sync.Mutex
	scopes    []*lifecycle.Scope
	refs      []*lifecycle.Ref[*resource]
	resources []*resource
	reentrant bool
}

func (c *crowd) pick(random *rand.Rand) (*lifecycle.Scope, *lifecycle.Ref[*resource]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return pick(random, c.scopes), pick(random, c.refs)
}

func (c *crowd) keep(r *lifecycle.Ref[*resource], err error) {
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.refs = append(c.refs, r)
	}
}

func (c *crowd) create(random *rand.Rand, s *lifecycle.Scope, other *lifecycle.Ref[*resource]) {
	victim, _ := c.pick(random)
	closes, depends := random.IntN(8), random.IntN(3) == 0 && other != nil
	var opts []lifecycle.OwnOption
	if depends {
		opts = append(opts, lifecycle.DependsOn(other.Handle()))
	}
	c.keep(lifecycle.Acquire(s, "r", func() (*resource, error) {
		r := new(resource)
		if depends {
			assert.NoError(c.t, other.Use(func(on *resource) error { r.needs = on; return nil }))
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.resources = append(c.resources, r)
		return r, nil
	}, func(r *resource) (err error) {
		if c.reentrant && closes == 0 {
			err = victim.Close()
		} else if c.reentrant && closes == 1 {
			err = other.Close()
		}
		runtime.Gosched()
		assert.Zero(c.t, r.users.Load(), "released under a user")
		assert.True(c.t, r.needs == nil || r.needs.released.Load() == 0, "released after its dependency")
		r.released.Add(1)
		return err
	}, opts...))
}

func (c *crowd) step(random *rand.Rand, root *lifecycle.Scope) {
	s, r := c.pick(random)
	switch random.IntN(12) {
	case 0, 1:
		if random.IntN(2) == 0 {
			s = root
		}
		opts := []lifecycle.ScopeOption{nil, nil, lifecycle.Unordered(), lifecycle.OnThread(), lifecycle.Limit(lifecycle.Usage{Resources: 3})}
		child := s.Child("s", pick(random, opts))
		c.mu.Lock()
		c.scopes = append(c.scopes, child)
		c.mu.Unlock()
	case 2, 3, 4, 5:
		c.create(random, s, r)
	case 6:
		var held *resource
		_ = r.Use(func(v *resource) error { held = v; return nil })
		assert.NoError(c.t, r.Close())
		assert.True(c.t, held == nil || held.shared.Load() || held.released.Load() == 1, "Close returned before the release")
	case 7:
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		assert.NoError(c.t, pick(random, []func() error{s.Close, func() error { return s.Shutdown(ctx) }})())
		assert.Zero(c.t, s.Usage(), "Close returned before the scope was empty")
	case 8:
		other, _ := c.pick(random)
		_ = pick(random, []lifecycle.Handle{r.Handle(), other.Handle()}).MoveTo(s) // refusals are in the exact model
	case 9:
		if r.Use(func(v *resource) error { v.shared.Store(true); return nil }) == nil {
			c.keep(r.Share(s))
		}
	default:
		err := r.Use(func(v *resource) error {
			v.users.Add(1)
			defer v.users.Add(-1)
			runtime.Gosched()
			assert.Zero(c.t, v.released.Load(), "used after release")
			return nil
		})
		assert.True(c.t, err == nil || errors.Is(err, lifecycle.ErrClosed))
	}
}

// TestRandomRacesKeepTheContract sets goroutines on the same entries. In half of
// the rounds, releases close other things at random.
func TestRandomRacesKeepTheContract(t *testing.T) {
	testenv.Tracing(t, tracing.Off)
	lifecycle.AssertNoLeaks(t)
	for seed := range uint64(testenv.Rounds(60)) {
		root := lifecycle.NewScope("root", lifecycle.Limit(lifecycle.Usage{Resources: 1000}))
		c := &crowd{t: t, scopes: []*lifecycle.Scope{root.Child("s")}, refs: []*lifecycle.Ref[*resource]{nil}, reentrant: seed%2 == 1}
		var results []<-chan error
		for worker := range uint64(8) {
			results = append(results, testenv.Go(func() error {
				random := rand.New(rand.NewPCG(seed, worker))
				for range 150 {
					c.step(random, root)
				}
				return nil
			}))
		}
		succeeds(t, results...)
		rest := lifecycle.Usage{Resources: 1000}
		for _, s := range c.scopes {
			require.NoError(t, s.Close())
		}
		testenv.Must(root.Defer("the whole limit is free again", nothing, lifecycle.Cost(rest)))
		require.NoError(t, root.Close())
		for _, r := range c.resources {
			require.EqualValues(t, 1, r.released.Load(), "seed %d", seed)
		}
	}
}
