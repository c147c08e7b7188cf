package leakcheck

// SharedName is a name of POSIX shared memory, or of a semaphore.
const SharedName Kind = "shared-name"

// sharedMemoryDir is where shm_open and sem_open keep their names.
const sharedMemoryDir = "/dev/shm"

var sharedNames = detector{
	what: "shared memory names", unavailable: !OnLinux, finalizable: true, signed: true,
	kinds: map[Kind]wording{
		SharedName: {
			"shared memory name", "never removed",
			"call shm_unlink, sem_unlink or os.Remove; closing is not enough, and the memory outlives the process; if it should, pass IgnoreFile", failing,
		},
	},
	begin: func(*Check) (probe, error) { return watchNames(SharedName, sharedMemoryDir) },
}
