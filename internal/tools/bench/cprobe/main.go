// Cprobe is the part of the benchmarks that is built twice, with the tag ctrace and
// without, since importing that package changes the whole program. It prints the
// nanoseconds for one operation, and a number of bytes.
package main

import (
	"fmt"
	"log"
	"os"
	"time"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/test/plugin"
)

var rollout func(model string) (steps int, elapsed time.Duration, err error)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: cprobe malloc|blocks LIBRARY, or cprobe rollout MODEL")
	}
	mode, path := os.Args[1], os.Args[2]
	if mode != "malloc" {
		chook.Current.Begin(chook.Heap) // as a growth check does
	}
	if mode == "rollout" {
		if rollout == nil {
			log.Fatal("needs -tags mujoco")
		}
		steps, elapsed, err := rollout(path)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(float64(elapsed)/float64(steps), 0)
		return
	}

	library, err := plugin.Open(path)
	if err != nil {
		log.Fatal(err)
	}
	// A call takes a few nanoseconds, so the best of many runs is the least noisy.
	function, count, runs := "malloc_and_free", 200_000, 200
	if mode == "blocks" {
		function, count, runs = "keep_blocks", 1_000_000, 1
	}
	elapsed, tracked := time.Hour, int64(0)
	for range runs {
		began := time.Now()
		library.Call(function, count)
		elapsed = min(elapsed, time.Since(began))
	}
	if tracer, ok := chook.Current.(interface{ TableBytes() int64 }); ok {
		tracked = tracer.TableBytes()
	}
	fmt.Println(float64(elapsed)/float64(count), tracked/int64(count))
}
