package main

import (
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/shm"
)

var fileComparisons = []comparison{
	{work: "`Load` a plain file of 1 GiB, from the page cache", peerName: "`numpy.load`", faster: 1, ours: loadHere, peer: loadInNumPy},
}

var plainFile = sync.OnceValue(func() string {
	path := filepath.Join(scratch, "plain.npy")
	check(lifecycle.Run("write", func(s *lifecycle.Scope) error {
		a := must(shm.NewArray[float64](s, shm.Shape{1 << 27}))
		for i := range a.Data() {
			a.Data()[i] = float64(i)
		}
		return a.Save(path)
	}))
	return path
})

// Each side loads once before it is timed, so that a virtual machine has the pages from its host.
func loadHere() (r result, err error) {
	for range 2 {
		path, s := plainFile(), lifecycle.NewScope("load")
		began := time.Now()
		must(shm.Load[float64](s, path))
		r.ns = float64(time.Since(began))
		check(s.Close())
	}
	return r, nil
}

const loadScript = `
import sys, time, numpy
numpy.load(sys.argv[1])
began = time.perf_counter_ns()
a = numpy.load(sys.argv[1])
print(time.perf_counter_ns() - began)`

func loadInNumPy() (r result, err error) {
	err = runPeer(exec.Command(python, "-c", loadScript, plainFile()), &r.ns)
	return r, err
}
