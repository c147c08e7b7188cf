package procfs

import (
	"bytes"
	"errors"
	"io/fs"
	"math"
	"os"
	"path"
)

// Memory is what one process has in RAM, in bytes.
type Memory struct {
	Private      int64 // pages that it alone has mapped
	Anonymous    int64 // pages with no file behind them: heaps and stacks
	Proportional int64 // each page divided by the processes that map it
}

// MemoryOf measures a process.
func MemoryOf(pid int) (Memory, error) {
	text, err := readFile(pathOf(pid, "smaps_rollup"))
	if errors.Is(err, fs.ErrNotExist) { // gVisor has only the long form.
		text, err = readFile(pathOf(pid, "smaps"))
	}
	return parseMemory(text), err
}

func parseMemory(text []byte) Memory {
	get := func(key string) (sum int64) {
		for line := range bytes.Lines(text) {
			n, _ := keyed(line, key)
			sum += n
		}
		return sum
	}
	return Memory{
		Private:      get("Private_Clean:") + get("Private_Dirty:"),
		Anonymous:    get("Anonymous:"),
		Proportional: get("Pss:"),
	}
}

// OwnAnonymousMemory returns how much this process has in RAM with no file behind it.
// Unlike MemoryOf it is quick, since it walks no page tables.
func OwnAnonymousMemory() (int64, error) {
	text, err := readFile(pathOf(Self, "statm"))
	pages := bytes.Fields(text)
	if err != nil || len(pages) < 3 {
		return 0, err
	}
	return int64(number(pages[1], 10)-number(pages[2], 10)) * int64(os.Getpagesize()), nil
}

// TotalMemory sums over processes. It fails only if it can measure none of them, since
// any may end meanwhile.
func TotalMemory(pids []int) (sum Memory, err error) {
	measured := false
	for _, pid := range pids {
		var m Memory
		m, err = MemoryOf(pid)
		measured = measured || err == nil
		sum = Memory{sum.Private + m.Private, sum.Anonymous + m.Anonymous, sum.Proportional + m.Proportional}
	}
	if measured {
		return sum, nil
	}
	return sum, err
}

// AvailableMemoryOf is AvailableMemory for any process.
func AvailableMemoryOf(pid int) (bytes int64, bound string) {
	text, _ := readFile(pathOf(pid, "cgroup")) // Without it, the machine is the bound.
	return availableMemory(readFile, parseCgroups(text))
}

func availableMemory(read func(string) ([]byte, error), groups []cgroup) (int64, string) {
	available, bound := int64(math.MaxInt64), ""
	info, _ := read("/proc/meminfo")
	if n, ok := keyed(info, "MemAvailable:"); ok {
		swap, _ := keyed(info, "SwapFree:")
		available, bound = n+swap, "the machine"
	}
	for _, g := range groups {
		limit := readAmount(read, path.Join(g.dir, g.limit))
		if limit == 0 || limit > math.MaxInt64/2 {
			continue
		}
		used := readAmount(read, path.Join(g.dir, g.usage))
		stat, _ := read(path.Join(g.dir, "memory.stat"))
		// The kernel would drop cached files, and its own caches of names and inodes, before it killed anyone.
		active, _ := keyed(stat, g.prefix+"active_file ")
		inactive, _ := keyed(stat, g.prefix+"inactive_file ")
		slab, told := keyed(stat, "slab_reclaimable ")
		if !told {
			// Version 1 gives only the sum of kernel memory, of which the caches are nearly all when it is large.
			machines, _ := keyed(info, "SReclaimable:")
			slab = min(readAmount(read, path.Join(g.dir, "memory.kmem.usage_in_bytes")), machines)
		}
		if n := min(max(limit-used+active+inactive+slab, 0), limit); n < available {
			available, bound = n, "the cgroup "+g.dir
		}
	}
	return available, bound
}

// A cgroup is a directory that may limit this process's memory.
type cgroup struct{ dir, limit, usage, prefix string }

// parseCgroups returns the process's memory cgroups and all their ancestors.
func parseCgroups(text []byte) (groups []cgroup) {
	eachCgroup(text, "memory", func(dir string, unified bool) {
		if unified {
			groups = append(groups, cgroup{dir, "memory.max", "memory.current", ""})
		} else {
			groups = append(groups, cgroup{dir, "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"})
		}
	})
	return groups
}
