//go:build !tenure_posix

package procfs

import "sync"

// AvailableMemory estimates how much more this process can take before the OOM
// killer acts, and says what sets that bound. Without /proc there is no bound.
func AvailableMemory() (bytes int64, bound string) {
	return availableMemory(readFile, memoryCgroups())
}

var memoryCgroups = sync.OnceValue(func() []cgroup {
	text, _ := readFile(pathOf(Self, "cgroup"))
	return parseCgroups(text)
})
