//go:build !tenure_posix

package sys

import (
	"runtime"

	"golang.org/x/sys/unix"
)

func affinity() (set unix.CPUSet, err error) {
	err = Call("sched_getaffinity", func() error { return unix.SchedGetaffinity(0, &set) })
	return set, err
}

// AllowedCPUs lists the processors on which the calling thread may run.
func AllowedCPUs() (cpus []int, err error) {
	set, err := affinity()
	for cpu, count := 0, set.Count(); len(cpus) < count; cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, err
}

// OnCPU runs fn on a thread that is bound to one processor meanwhile. A process that fn
// starts stays bound, and the runtime makes none of its own threads from a locked one.
func OnCPU(cpu int, fn func()) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	usual, err := affinity()
	if err != nil {
		return err
	}
	var one unix.CPUSet
	one.Set(cpu)
	if err := Call("sched_setaffinity", func() error { return unix.SchedSetaffinity(0, &one) }); err != nil {
		return err
	}
	defer unix.SchedSetaffinity(0, &usual) //nolint:errcheck // It fails only if all of those have just been taken away.
	fn()
	return nil
}
