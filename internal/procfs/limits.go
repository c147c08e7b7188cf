package procfs

import "bytes"

// PIDs lists the numbers of the processes on the machine.
func PIDs() ([]int, error) {
	pids, _, err := readNumbers("/proc")
	return pids, err
}

// LastPID returns the number that was last given to a process or thread, or zero if the
// kernel does not say.
func LastPID() int {
	text, _ := readFile("/proc/sys/kernel/ns_last_pid")
	return int(number(text, 10))
}

// SoftLimit returns the limit with a title such as "Max file locks", or zero if there is
// none. Unlike prlimit(2), it can read those of another user's process.
func SoftLimit(pid int, title string) (uint64, error) {
	text, err := readFile(pathOf(pid, "limits"))
	_, rest, _ := bytes.Cut(text, []byte(title))
	soft, _ := cutField(rest)
	return number(soft, 10), err
}
