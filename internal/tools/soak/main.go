// Soak mixes every kind of resource from many goroutines, with cancellations and
// killed workers, and fails unless what the kernel counts stays flat.
//
//	go run ./internal/tools/soak -n 1000000
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/units"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm/worker"
)

const (
	goroutines  = 8
	checkpoints = 10
	// Go's live objects show a leak of a few bytes in each lifecycle.
	objectSlack = 512 << 10
	// Anonymous memory also has the runtime's tables, whose pages become resident as they are first touched.
	anonymousSlack = 8 << 20
)

func main() {
	worker.Main()
	n := flag.Int("n", 100_000, "number of lifecycles")
	seed := flag.Uint64("seed", 1, "seed of the mix")
	flag.Parse()
	if err := run(os.Stdout, *n, *seed); err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}

type counts struct{ descriptors, mappings, children int }

// memory is in bytes.
type memory struct{ objects, anonymous int64 }

func measure() (counts, memory, error) {
	runtime.GC() // What a sync.Pool holds outlives one collection.
	debug.FreeOSMemory()
	var heap runtime.MemStats
	runtime.ReadMemStats(&heap)
	descriptors, descriptorsErr := procfs.CountDescriptors(procfs.Self)
	mappings, mappingsErr := procfs.Mappings(procfs.Self)
	children, childrenErr := procfs.Children(procfs.Self)
	resident, memoryErr := procfs.MemoryOf(procfs.Self)
	return counts{descriptors, len(mappings), len(children)}, memory{int64(heap.HeapAlloc), resident.Anonymous},
		errors.Join(descriptorsErr, mappingsErr, childrenErr, memoryErr)
}

// warmUp opens the descriptors that are kept for life, so that they are in the first count:
// two for the runtime's poller, and the one with which the checker watches folders.
func warmUp() error {
	lifecycle.StartCheck().Finish()
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	return errors.Join(r.Close(), w.Close())
}

func run(w io.Writer, n int, seed uint64) error {
	if err := warmUp(); err != nil {
		return err
	}
	start, _, err := measure()
	if err != nil {
		return err
	}
	err = lifecycle.Run("soak", func(s *lifecycle.Scope) error {
		world, err := newWorld(s)
		if err != nil {
			return err
		}
		var first counts
		var firstMemory memory
		const row = "%12v%13v%10v%10v%12v%12v\n"
		fmt.Fprintf(w, row, "lifecycles", "descriptors", "mappings", "children", "Go objects", "anonymous")
		each := max(n/checkpoints/goroutines, 1)
		for checkpoint := 1; checkpoint <= checkpoints; checkpoint++ {
			err := world.churn(each, seed+uint64(checkpoint)<<32)
			now, used, measureErr := measure()
			if err := errors.Join(err, measureErr); err != nil {
				return err
			}
			fmt.Fprintf(w, row, units.Number(int64(checkpoint*each*goroutines)), now.descriptors, now.mappings, now.children,
				units.Bytes(used.objects), units.Bytes(used.anonymous))
			if checkpoint == 1 {
				first, firstMemory = now, used
			} else if now != first || used.objects > firstMemory.objects+objectSlack || used.anonymous > firstMemory.anonymous+anonymousSlack {
				return errors.New("that is more than at the first checkpoint")
			}
		}
		fmt.Fprintf(w, "%d workers were killed and replaced\n", world.kills.Load())
		return nil
	})
	end, _, measureErr := measure()
	if err == nil && end != start {
		err = fmt.Errorf("it began with %+v and ended with %+v", start, end)
	}
	return errors.Join(err, measureErr)
}

// churn has every goroutine run that many lifecycles.
func (w *world) churn(each int, seed uint64) error {
	errs := make([]error, goroutines)
	var all sync.WaitGroup
	for i := range goroutines {
		all.Go(func() {
			random := rand.New(rand.NewPCG(seed, uint64(i)))
			for n := 0; n < each && errs[i] == nil; n++ {
				errs[i] = w.lifecycle(random)
			}
		})
	}
	all.Wait()
	return errors.Join(append(errs, w.settle())...)
}
