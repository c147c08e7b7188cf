//go:build sites

package sites

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure/tenure/arena"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
	"github.com/tenure/tenure/mmap"
	"github.com/tenure/tenure/shm"
	"github.com/tenure/tenure/sim"
)

// A leaker loses a descriptor and a mebibyte in each episode.
type leaker struct{}

func (leaker) Sizes() (int, int)                    { return 1, 1 }
func (leaker) Step(_, _ []int) (sim.Outcome, error) { return sim.Outcome{}, nil }

func (leaker) Reset(uint64, []int) error {
	copy(testenv.Must(syscall.Mmap(-1, 0, 1<<20, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)), zeros[:])
	_, err := syscall.Open(os.DevNull, 0, 0)
	return err
}

var (
	zeros   [1 << 20]byte
	leakers = sim.Define("leaker", func(*lifecycle.Scope, int) (sim.Env[int, int], error) { return leaker{}, nil })
)

// tour is a role. It uses each kind of resource under a leak check, and prints what it sees.
func tour([]string) {
	ctx, check := context.Background(), lifecycle.StartCheck()
	testenv.Check(lifecycle.Run("tour", func(s *lifecycle.Scope) error {
		testenv.Must(mmap.Anonymous(s, 1<<20)).Bytes()[0] = 1
		scratch := testenv.Must(arena.New(s))
		testenv.Must(arena.Slice[int](scratch, 1000))[0] = 1
		testenv.Check(scratch.Reset())

		store := testenv.Must(shm.NewStore(s, 1<<24, shm.Keep(0)))
		for range 2 {
			a := testenv.Must(shm.NewArray[int](s, shm.Shape{1000}, shm.In(store)))
			fmt.Println("a store's array holds", a.Data()[0])
			a.Data()[0] = 7
			testenv.Check(a.Close())
		}

		dir := testenv.Must(os.MkdirTemp("", "tour"))
		testenv.Must(s.Defer("files", func() error { return os.RemoveAll(dir) }))
		file := testenv.Must(shm.CreateFile[int](s, dir+"/a.npy", nil))
		file.Data()[0] = 7
		testenv.Check(file.Save(dir + "/b.npy"))
		fmt.Println("a checkpoint holds", testenv.Must(shm.Load[int8](s, dir+"/b.npy")).Data()[0])

		child := testenv.Must(proc.Start(s, exec.Command("sleep", "1000")))
		fmt.Println("a child has memory:", testenv.Must(child.Memory()).Proportional > 0)

		for _, limit := range []lifecycle.Usage{{FDs: 8}, {Bytes: 8 << 20}} {
			b := testenv.Must(leakers.Start(ctx, s, 2, 0, sim.Workers(1), sim.RestartAbove(limit)))
			for range 12 {
				testenv.Check(b.Reset(ctx, 0))
			}
			fmt.Println("a leaking worker is replaced:", b.Restarts() > 0)
		}
		return nil
	}))
	fmt.Print("clean: ", check.Finish().Clean()) // Under gVisor, notes say that two kinds were not checked.
}

func TestGVisorGivesWhatLinuxDoes(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	want := output(t, testenv.Command("tour"))
	assert.NotContains(t, want, "false")
	assert.Equal(t, want, output(t, under(testenv.Command("tour"), "runsc", "--root="+t.TempDir(), "--ignore-cgroups", "--network=none", "do")))
}
