package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/arena"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/pool"
	"github.com/tenure/tenure/lifecycle/proc"
	"github.com/tenure/tenure/mmap"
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
	envs  *pool.Pool[*sim.Instance[int, int]]
	kills atomic.Int64
}

var stamp = worker.Define("stamp", func(_ *lifecycle.Scope, x *shm.Array[int]) (struct{}, error) { return struct{}{}, x.Set(1, 0) })

// A fuse is an environment that kills its worker when it is stepped with 1.
type fuse struct{}

func (fuse) Sizes() (int, int)         { return 1, 1 }
func (fuse) Reset(uint64, []int) error { return nil }

func (fuse) Step(action, _ []int) (sim.Outcome, error) {
	if action[0] == 1 {
		os.Exit(9)
	}
	return sim.Outcome{}, nil
}

var fuses = sim.Define("fuse", func(*lifecycle.Scope, struct{}) (sim.Env[int, int], error) { return fuse{}, nil })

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
	w.envs, errs[4] = pool.New(s, pool.Config[*sim.Instance[int, int]]{
		Max: 1, MaxUses: 500,
		New: func(ctx context.Context, s *lifecycle.Scope) (*sim.Instance[int, int], error) {
			return fuses.StartOne(ctx, s, struct{}{}, sim.Workers(1))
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

// mix gives how often each kind of lifecycle comes, out of 100,000. The rest are
// plain entries.
var mix = []struct {
	weight int
	run    func(*world, *lifecycle.Scope, *rand.Rand) error
}{
	{20_000, (*world).references}, {10_000, (*world).storedArray}, {3000, (*world).mapping}, {3000, (*world).arena},
	{2000, (*world).call}, {1000, (*world).freshArray}, {1000, (*world).episode}, {200, (*world).thread},
	{50, (*world).namedArray}, {20, (*world).process}, {5, (*world).file}, {5, (*world).killWorker},
}

// lifecycle makes a scope, fills it, and closes it in one of several ways.
func (w *world) lifecycle(random *rand.Rand) (err error) {
	s := w.scope.Child("lifecycle")
	defer s.CloseInto(&err)
	pick := random.IntN(100_000)
	for _, kind := range mix {
		if pick -= kind.weight; pick < 0 {
			err = kind.run(w, s, random)
			break
		}
	}
	_, deferErr := s.Defer("plain", func() error { return nil })
	if err = errors.Join(err, deferErr); err == nil && random.IntN(50) == 0 {
		expired, cancel := context.WithCancel(background)
		cancel()
		if err = s.Shutdown(expired); errors.Is(err, lifecycle.ErrBusy) {
			return nil // a loaded machine; CloseInto waits
		}
	}
	return err
}

func (w *world) references(s *lifecycle.Scope, _ *rand.Rand) error {
	limited := s.Child("limited", lifecycle.Limit(lifecycle.Usage{Resources: 2}))
	_, shareErr := w.model.Share(limited)
	data, err := lifecycle.Own(s, "data", 0, nothing, lifecycle.DependsOn(w.model.Handle()))
	return errors.Join(shareErr, err, data.Handle().MoveTo(limited), data.Use(nothing))
}

func (w *world) storedArray(s *lifecycle.Scope, random *rand.Rand) error {
	_, err := shm.NewArray[int](s, shm.Shape{random.IntN(8000)}, shm.In(w.store))
	return err
}

func (w *world) mapping(s *lifecycle.Scope, _ *rand.Rand) error {
	_, err := mmap.Open(s, "/proc/self/exe")
	return err
}

func (w *world) arena(s *lifecycle.Scope, random *rand.Rand) error {
	a, err := arena.New(s)
	if err == nil {
		_, err = arena.Slice[byte](a, random.IntN(200_000))
	}
	return err
}

// call lends an array to a worker, which may be killed or restarted meanwhile, in a
// call that may be cancelled.
func (w *world) call(s *lifecycle.Scope, random *rand.Rand) error {
	x, err := shm.NewArray[int](s, shm.Shape{1}, []shm.Option{nil, shm.In(w.store), shm.In(w.store)}[random.IntN(3)])
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(background, time.Duration(random.IntN(1000))*time.Microsecond)
	defer cancel()
	_, err = stamp.Call(ctx, w.team.Worker(random.IntN(w.team.Len())), x)
	if err == nil && x.Data()[0] != 1 {
		return errors.New("a call succeeded without writing its array")
	}
	if died := new(worker.Error); errors.As(err, &died) && died.Dead || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, lifecycle.ErrClosed) {
		return nil
	}
	return err
}

func (w *world) killWorker(_ *lifecycle.Scope, random *rand.Rand) error {
	victim := w.team.Worker(random.IntN(w.team.Len()))
	_ = victim.Process().Signal(os.Kill) // another goroutine may have been first
	w.kills.Add(1)
	return victim.Restart()
}

func (w *world) freshArray(s *lifecycle.Scope, _ *rand.Rand) error {
	_, err := shm.NewArray[float64](s, shm.Shape{32, 32})
	return err
}

func (w *world) episode(s *lifecycle.Scope, random *rand.Rand) error {
	lease, err := w.envs.Get(background, s)
	if err != nil {
		return err
	}
	if _, err := lease.Value().Reset(background, 0); err != nil {
		return err
	}
	action := []int{random.IntN(200)}
	if _, _, err = lease.Value().Step(background, action); (err != nil) != (action[0] == 1) {
		return errors.Join(fmt.Errorf("action %d had the wrong result", action[0]), err)
	} else if err != nil {
		w.kills.Add(1)
	}
	return nil
}

func (w *world) thread(s *lifecycle.Scope, _ *rand.Rand) error {
	_, err := lifecycle.Acquire(s.Child("thread", lifecycle.OnThread()), "context", func() (int, error) { return 0, nil }, nothing)
	return err
}

func (w *world) namedArray(s *lifecycle.Scope, random *rand.Rand) error {
	name := fmt.Sprint("tenure-soak-", os.Getpid(), "-", random.Uint64())
	_, createErr := shm.CreateNamed[int](s, name, shm.Shape{8})
	_, openErr := shm.OpenNamed[int](s, name, shm.Shape{8})
	return errors.Join(createErr, openErr)
}

func (w *world) process(s *lifecycle.Scope, random *rand.Rand) error {
	_, err := proc.Start(s, exec.Command("sleep", "1000"), []proc.Option{nil, proc.PlainGroup()}[random.IntN(2)])
	return err
}

func (w *world) file(s *lifecycle.Scope, random *rand.Rand) error {
	path := filepath.Join(w.dir, fmt.Sprint(random.Uint64(), ".npy"))
	_, err := shm.CreateFile[int](s, path, shm.Shape{8})
	return errors.Join(err, os.Remove(path))
}
