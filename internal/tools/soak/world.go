package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"sync/atomic"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/pool"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
	"github.com/tenure/tenure/sim"
)

// A world is what lasts for the whole run.
type world struct {
	scope *lifecycle.Scope
	dir   string
	model *lifecycle.Ref[int]
	store *shm.Store
	team  *worker.Team
	envs  *pool.Pool[*sim.Batch[int, int]]
	kills atomic.Int64
}

var background = context.Background()

func nothing[T any](T) error { return nil }

func newWorld(s *lifecycle.Scope) (*world, error) {
	dir, err := os.MkdirTemp("", "soak")
	if err != nil {
		return nil, err
	}
	w := &world{scope: s, dir: dir}
	var errs [5]error
	_, errs[0] = s.Defer("directory", func() error { return os.RemoveAll(dir) })
	w.model, errs[1] = lifecycle.Own(s, "model", 0, nothing)
	w.store, errs[2] = shm.NewStore(s, 1<<30, shm.Keep(1<<18))
	w.team, errs[3] = worker.StartTeam(s, 2)
	w.envs, errs[4] = pool.New(s, pool.Config[*sim.Batch[int, int]]{
		Max: 1, MaxUses: 500,
		New: func(ctx context.Context, s *lifecycle.Scope) (*sim.Batch[int, int], error) {
			return fuses.Start(ctx, s, 2, struct{}{}, sim.Workers(2))
		},
	})
	return w, errors.Join(errs[:]...)
}

// settle puts the lasting things in one known state, so that counts can be compared.
func (w *world) settle() error {
	errs := []error{w.scope.Run("settle", func(s *lifecycle.Scope) error {
		lease, err := w.envs.Get(background, s)
		return errors.Join(err, lease.Discard())
	})}
	for i := range w.team.Len() {
		errs = append(errs, w.team.Worker(i).Restart())
	}
	return errors.Join(errs...)
}

// A kind is one way to fill a scope.
type kind struct {
	weight int // So many lifecycles in 100,000 are of this kind.
	fill   func(*world, *lifecycle.Scope, *rand.Rand) error
}

// mix leaves the rest of the lifecycles to plain entries.
var mix = []kind{
	{20_000, (*world).references}, {10_000, (*world).parts}, {200, (*world).thread}, {5, (*world).check}, {5, (*world).watch},
	{10_000, (*world).storedArray}, {3000, (*world).mapping}, {3000, (*world).arena}, {1000, (*world).freshArray},
	{50, (*world).namedArray}, {5, (*world).file}, {20, (*world).checkpoint},
	{2000, (*world).call}, {200, (*world).teamCall}, {1000, (*world).episode}, {20, (*world).process}, {5, (*world).killWorker},
}

// lifecycle makes a scope, fills it, and closes it in one of several ways.
func (w *world) lifecycle(random *rand.Rand) (err error) {
	s := w.scope.Child("lifecycle")
	defer s.CloseInto(&err)
	pick := random.IntN(100_000)
	for _, kind := range mix {
		pick -= kind.weight
		if pick < 0 {
			err = kind.fill(w, s, random)
			break
		}
	}
	_, deferErr := s.Defer("plain", func() error { return nil })
	err = errors.Join(err, deferErr)
	if err != nil || random.IntN(50) > 0 {
		return err
	}
	expired, cancel := context.WithCancel(background)
	cancel()
	err = s.Shutdown(expired)
	if errors.Is(err, lifecycle.ErrBusy) {
		return nil // The machine is loaded, and CloseInto will wait.
	}
	return err
}
