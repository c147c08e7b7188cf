package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/tenure/tenure/arena"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/mmap"
	"github.com/tenure/tenure/shm"
)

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

func (w *world) freshArray(s *lifecycle.Scope, _ *rand.Rand) error {
	_, err := shm.NewArray[float64](s, shm.Shape{32, 32})
	return err
}

func (w *world) namedArray(s *lifecycle.Scope, random *rand.Rand) error {
	name := fmt.Sprint("tenure-soak-", os.Getpid(), "-", random.Uint64())
	_, createErr := shm.CreateNamed[int](s, name, shm.Shape{8})
	_, openErr := shm.OpenNamed[int](s, name, shm.Shape{8})
	return errors.Join(createErr, openErr)
}

func (w *world) newPath(random *rand.Rand) string {
	return filepath.Join(w.dir, fmt.Sprint(random.Uint64(), ".npy"))
}

func (w *world) file(s *lifecycle.Scope, random *rand.Rand) error {
	path := w.newPath(random)
	_, err := shm.CreateFile[int](s, path, shm.Shape{8})
	return errors.Join(err, os.Remove(path))
}

// checkpoint saves an array, which may fill a huge page. It loads that as it is, converted, and as a type that it does not fit.
func (w *world) checkpoint(s *lifecycle.Scope, random *rand.Rand) error {
	path := w.newPath(random)
	x, err := shm.NewArray[int64](s, shm.Shape{1 << random.IntN(20)})
	if err := errors.Join(err, x.Set(-1, 0), x.Save(path)); err != nil {
		return err
	}
	_, plainErr := shm.Load[int64](s, path)
	_, convertedErr := shm.Load[float32](s, path, shm.In(w.store))
	if _, err := shm.Load[uint8](s, path); err == nil {
		return errors.New("-1 was loaded as a uint8")
	}
	return errors.Join(plainErr, convertedErr, os.Remove(path))
}
