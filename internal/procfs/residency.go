package procfs

import (
	"bytes"
	"strings"
)

// Residency divides what this process has in RAM by the kind of mapping. All is in bytes.
type Residency struct {
	Stacks    int64            // is in the stacks of threads
	Anonymous int64            // is all other private memory with no file behind it
	Shared    map[string]int64 // is shared memory, by name
	Files     map[string]int64 // is by path, and includes the pages that have been changed
	Swapped   int64            // is not in RAM, and so in none of the others
}

// OwnResidency walks the page tables, which takes some milliseconds for each GiB.
func OwnResidency() (Residency, error) {
	text, err := readFile(pathOf(Self, "smaps"))
	return parseResidency(text), err
}

func parseResidency(text []byte) Residency {
	// The kernel names only the first thread's stack. Another is known by its guard.
	const largestGuard = 64 << 10
	r := Residency{Shared: map[string]int64{}, Files: map[string]int64{}}
	var path string
	var guardEnd uint64
	var isGuarded bool
	for line := range bytes.Lines(text) {
		first, rest := cutField(line)
		if from, to, isHead := bytes.Cut(first, []byte("-")); isHead {
			perms, rest := cutField(rest)
			for range 3 { // These are the offset, the device and the inode.
				_, rest = cutField(rest)
			}
			start, end := number(from, 16), number(to, 16)
			path, isGuarded = string(bytes.TrimSpace(rest)), start == guardEnd
			if string(perms) == "---p" && path == "" && end-start <= largestGuard {
				guardEnd = end
			}
			continue
		}
		if swapped, ok := keyed(line, "Swap:"); ok {
			r.Swapped += swapped
		} else if resident, _ := keyed(line, "Rss:"); resident > 0 {
			r.add(path, isGuarded, resident)
		}
	}
	return r
}

func (r *Residency) add(path string, isGuarded bool, bytes int64) {
	startsWith := func(prefixes ...string) (found bool) {
		for _, prefix := range prefixes {
			found = found || strings.HasPrefix(path, prefix)
		}
		return found
	}
	switch {
	case path == "" && isGuarded, startsWith("[stack", "[anon: glibc: pthread stack"):
		r.Stacks += bytes
	case startsWith("/dev/zero", "/dev/shm/", "/memfd:", "/SYSV", "[anon_shmem"):
		r.Shared[strings.TrimSuffix(path, " (deleted)")] += bytes
	case startsWith("/"):
		r.Files[path] += bytes
	default:
		r.Anonymous += bytes
	}
}
