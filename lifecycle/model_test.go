package lifecycle_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/multierr"

	"github.com/tenure/tenure/internal/test/testenv"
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
	for name, limit := range map[string]lifecycle.ScopeOption{"no limit": nil, "a limit": lifecycle.Limit(lifecycle.Usage{Resources: 1 << 20})} {
		t.Run(name, func(t *testing.T) {
			top := checked(t).Child("top", limit)
			var wg sync.WaitGroup
			for seed := range uint64(6) {
				wg.Go(func() { followModel(t, top.Child("part"), seed) })
			}
			wg.Wait()
			lifecycle.AssertEmpty(t, top)
		})
	}
}

// needsClosed reports whether other is n, or must close before it.
func (n *node) needsClosed(other *node) bool {
	leads := func(e *node) bool { return !e.closed && e.needsClosed(other) }
	return n == other || slices.ContainsFunc(n.entries, leads) || slices.ContainsFunc(n.dependents, leads)
}

// failing returns the names among released whose release fails.
func failing(released []string) []string {
	return slices.DeleteFunc(slices.Clone(released), func(name string) bool { return !strings.HasSuffix(name, "7") })
}

type releaseError string

func (e releaseError) Error() string { return string(e) }

// sortErrors returns the failed releases that err reports, and whether it says more.
func sortErrors(err error) (failed []string, refused bool) {
	for _, err := range multierr.Errors(err) {
		var name releaseError
		if errors.As(err, &name) {
			failed = append(failed, string(name))
		} else {
			refused = true
		}
	}
	return failed, refused
}

func followModel(t *testing.T, part *lifecycle.Scope, seed uint64) {
	random, j := rand.New(rand.NewPCG(seed, 1)), new(journal)
	root := &node{scope: part, handle: part.Handle()}
	scopes, refs, all := []*node{root}, []*node(nil), []*node(nil)
	var want []string
	release := func(name string) error {
		j.note(name)
		if len(failing([]string{name})) > 0 {
			return releaseError(name)
		}
		return nil
	}
	for step := range max(testenv.Rounds(1500), 500) {
		s, name := pick(random, scopes), fmt.Sprint(step)
		if random.IntN(4) == 0 {
			s = root
		}
		var err error
		refused, before := s.closed, len(want)
		switch op := random.IntN(13); {
		case op < 3 || len(refs) == 0:
			n := &node{name: name, owners: new(int)}
			var opts []lifecycle.OwnOption
			if len(refs) > 0 && op == 0 {
				on := pick(random, refs)
				n.needs, opts, refused = []*node{on}, append(opts, lifecycle.DependsOn(on.handle)), refused || on.closed
			}
			if n.ref, err = lifecycle.Own(s.scope, name, name, release, opts...); refused {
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
			refused = refused || n.needsClosed(s)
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
		case op == 8 || op == 9:
			n := &node{name: name, owners: new(int)}
			if n.handle, err = s.scope.Defer(name, func() error { return release(name) }); refused {
				want = append(want, name)
				break
			}
			*n.owners = 1
			n.join(s)
			all = append(all, n)
		case op == 10:
			n, on := pick(random, all), pick(random, all)
			err = n.handle.AddDependency(on.handle)
			refused = n.closed || on.closed || n.needsClosed(on) || n.scope == nil && *n.owners > 1
			if !refused && !slices.Contains(n.needs, on) {
				n.needs, on.dependents = append(slices.Clip(n.needs), on), append(on.dependents, n)
			}
		default:
			n := pick(random, refs)
			err, refused = n.ref.Use(ignore), n.closed
		}
		failed, wasRefused := sortErrors(err)
		if refused != wasRefused || !slices.Equal(failed, failing(want[before:])) ||
			!slices.Equal(want, j.read()) || len(s.values(map[*int]bool{})) != s.scope.Usage().Resources {
			t.Errorf("seed %d, step %d: refusal wanted: %v, got %v; usage %v\nwant %v\n got %v", seed, step, refused, err, s.scope.Usage(), want, j)
			return
		}
	}
	before := len(want)
	failed, _ := sortErrors(part.Close())
	root.close(&want)
	assert.Equal(t, failing(want[before:]), failed)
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

// addPlain adds an entry that has no Ref, and sometimes closes it at once, from the
// scope's thread if there is one.
func (c *crowd) addPlain(random *rand.Rand, s *lifecycle.Scope) {
	r := new(resource)
	c.mu.Lock()
	c.resources = append(c.resources, r)
	c.mu.Unlock()
	h, _ := s.Defer("plain", func() error { r.released.Add(1); return nil })
	if random.IntN(2) == 0 && s.DoOnThread(h.Close) == nil {
		assert.EqualValues(c.t, 1, r.released.Load(), "Close returned before the release")
	}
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
	case 2, 3, 4:
		c.create(random, s, r)
	case 5:
		c.addPlain(random, s)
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
	noLeaks(t)
	for seed := range uint64(testenv.Rounds(60)) {
		limit := []lifecycle.ScopeOption{lifecycle.Limit(lifecycle.Usage{Resources: 1000}), nil}[seed/2%2]
		root := lifecycle.NewScope("root", limit)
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
