package procfs

import (
	"bytes"
	"math"
	"path"
	"slices"
	"strings"
)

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

// MaxMappings returns vm.max_map_count, or zero if the kernel does not say.
func MaxMappings() int64 { return readAmount(readFile, "/proc/sys/vm/max_map_count") }

// AvailableTasks returns how many more threads and processes the machine and the cgroups of a
// process allow, and says what sets that bound. It does not heed RLIMIT_NPROC.
func AvailableTasks(pid int) (tasks int64, bound string) {
	text, _ := readFile(pathOf(pid, "cgroup")) // Without it, the machine is the bound.
	return availableTasks(readFile, text)
}

func availableTasks(read func(string) ([]byte, error), cgroups []byte) (int64, string) {
	available, bound := int64(math.MaxInt64), ""
	consider := func(name string, limit, used int64) {
		if n := max(limit-used, 0); limit > 0 && n < available {
			available, bound = n, name
		}
	}
	load, _ := read("/proc/loadavg")
	_, load, _ = bytes.Cut(load, []byte("/"))
	existing, _ := cutField(load)
	for _, name := range []string{"threads-max", "pid_max"} {
		consider("kernel."+name, readAmount(read, "/proc/sys/kernel/"+name), int64(number(existing, 10)))
	}
	eachCgroup(cgroups, "pids", func(dir string, _ bool) {
		consider("pids.max of the cgroup "+dir, readAmount(read, dir+"/pids.max"), readAmount(read, dir+"/pids.current"))
	})
	return available, bound
}

// CountTasks returns how many threads the visible processes of a real user have, which is
// what RLIMIT_NPROC limits.
func CountTasks(uid int64) (tasks int64) {
	pids, _ := PIDs() // Without them, none is visible.
	for _, pid := range pids {
		if s, err := StatusOf(pid); err == nil && s.User == uid {
			tasks += s.Threads
		}
	}
	return tasks
}

// readAmount returns the number in a file, or zero if the file is missing or says "max".
func readAmount(read func(string) ([]byte, error), file string) int64 {
	text, _ := read(file)
	return int64(min(number(text, 10), math.MaxInt64))
}

// eachCgroup calls fn with the directories in which a controller may limit the process whose
// cgroup file is text: its own, and all their ancestors. In a container only some of them exist.
func eachCgroup(text []byte, controller string, fn func(dir string, unified bool)) {
	for line := range bytes.Lines(text) {
		fields := strings.SplitN(strings.TrimSpace(string(line)), ":", 3)
		if len(fields) < 3 {
			continue
		}
		root, unified := "/sys/fs/cgroup", fields[1] == ""
		if slices.Contains(strings.Split(fields[1], ","), controller) {
			root = path.Join(root, controller)
		} else if !unified {
			continue
		}
		for dir := path.Clean("/" + fields[2]); ; dir = path.Dir(dir) {
			fn(path.Join(root, dir), unified)
			if dir == "/" {
				break
			}
		}
	}
}
