//go:build mpi

package ranks

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/arena"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
	"github.com/tenure/tenure/mmap"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/shm/worker"
)

func TestMain(m *testing.M) {
	worker.Main()
	runtime.LockOSThread()
	testenv.Play(map[string]func([]string){"release": release, "parent": parent, "child": child})
	lifecycle.VerifyTestMain(m)
}

// mpirun has so many ranks play a role, on loopback, and returns their output.
func mpirun(t *testing.T, ranks, role string) string {
	lifecycle.AssertNoLeaks(t)
	if _, err := exec.LookPath("mpirun"); err != nil {
		testenv.Missing(t, "Debian's openmpi-bin")
	}
	rank := testenv.Command(role)
	cmd := exec.Command("mpirun", "-n", ranks, "--oversubscribe", rank.Path)
	cmd.Env = append(rank.Env, "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1")
	cmd.Env = append(cmd.Env, loopback...)
	var out strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &out
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	p := testenv.Must(proc.Start(lifecycle.NewTestScope(t), cmd))
	err := p.Wait(ctx)
	require.NoError(t, errors.Join(err, p.Close()), &out)
	return out.String()
}

var loopback = []string{"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader", "OMPI_MCA_oob_tcp_if_include=lo", "OMPI_MCA_ess_singleton_isolated=1"}

// ways are all those in which the library lets pages go. Each returns some memory, and what does that to it.
var ways = map[string]func(*lifecycle.Scope) ([]byte, func() error){
	"close a mapping": func(s *lifecycle.Scope) ([]byte, func() error) {
		m := testenv.Must(mmap.Anonymous(s, 1<<20))
		return m.Bytes(), m.Close
	},
	"advise DontNeed": func(s *lifecycle.Scope) ([]byte, func() error) {
		m := testenv.Must(mmap.Open(s, os.Args[0]))
		return m.Bytes(), func() error { return m.Advise(mmap.DontNeed) }
	},
	"close an array": func(s *lifecycle.Scope) ([]byte, func() error) {
		a := testenv.Must(shm.NewArray[byte](s, shm.Shape{1 << 20}))
		return a.Data(), a.Close
	},
	"close an array whose store keeps nothing": func(s *lifecycle.Scope) ([]byte, func() error) {
		a := testenv.Must(shm.NewArray[byte](s, shm.Shape{1 << 20}, shm.In(testenv.Must(shm.NewStore(s, 1<<24, shm.Keep(0))))))
		return a.Data(), a.Close
	},
	"close a store": func(s *lifecycle.Scope) ([]byte, func() error) {
		store := testenv.Must(shm.NewStore(s, 1<<24))
		testenv.Check(testenv.Must(shm.NewArray[byte](s, shm.Shape{1 << 20}, shm.In(store))).Close())
		return testenv.Must(shm.NewArray[byte](s, shm.Shape{1 << 20}, shm.In(store))).Data(), store.Close
	},
	"close an arena": func(s *lifecycle.Scope) ([]byte, func() error) {
		a := testenv.Must(arena.New(s))
		return testenv.Must(arena.Slice[byte](a, 1<<20)), a.Close
	},
	"reset an arena that keeps nothing": func(s *lifecycle.Scope) ([]byte, func() error) {
		a := testenv.Must(arena.New(s, arena.Keep(0)))
		return testenv.Must(arena.Slice[byte](a, 1<<20)), a.Reset
	},
	"reset an arena": func(s *lifecycle.Scope) ([]byte, func() error) {
		a := testenv.Must(arena.New(s))
		return testenv.Must(arena.Slice[byte](a, 1<<20)), a.Reset
	},
}

// release is a role. It prints the ways of which MPI does not hear.
func release([]string) {
	InMPI(func(int) {
		fmt.Println("hooked:", Hook())
		for name, mode := range map[string]tracing.Mode{"untraced": tracing.Off, "traced": tracing.On} {
			tracing.Set(mode)
			for way, prepare := range ways {
				testenv.Check(lifecycle.Run(way, func(s *lifecycle.Scope) (err error) {
					mem, drop := prepare(s)
					if !Heard(&mem[len(mem)/2], func() { err = drop() }) {
						fmt.Println(name, way)
					}
					return err
				}))
			}
		}
	})
}

func TestMPIHearsOfEveryPageThatGoes(t *testing.T) {
	// That arena keeps its pages where they are, so that their registration stays good.
	assert.Equal(t, "hooked: true\nuntraced reset an arena\n", mpirun(t, "1", "release"))
}

func child([]string) { InMPI(func(size int) { fmt.Println("a child is one of", size) }) }

var sizeInWorker = worker.Define("size", func(*lifecycle.Scope, int) (n int, _ error) {
	InMPI(func(size int) { n = size })
	return n, nil
})

// parent is a role. It starts a child and a worker, each of which uses MPI by itself.
func parent([]string) {
	InMPI(func(size int) {
		testenv.Check(lifecycle.Run("rank", func(s *lifecycle.Scope) error {
			cmd := testenv.Command("child")
			cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
			cmd.Env = append(cmd.Env, loopback...)
			err := testenv.Must(proc.Start(s, cmd, proc.NotARank())).Wait(context.Background())
			w := testenv.Must(worker.Start(s, worker.Env(loopback...)))
			fmt.Println("a rank is one of", size, "and its worker one of", testenv.Must(sizeInWorker.Call(context.Background(), w, 0)))
			return err
		}))
	})
}

func TestChildrenOfARankAreNotRanks(t *testing.T) {
	out := mpirun(t, "2", "parent")
	assert.Equal(t, 2, strings.Count(out, "a child is one of 1\n"), out)
	assert.Equal(t, 2, strings.Count(out, "a rank is one of 2 and its worker one of 1\n"), out)
}
