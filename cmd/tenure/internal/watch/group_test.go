//go:build linux && !tenure_posix

package watch

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTargetsAreGroupedByKindAndPath(t *testing.T) {
	for target, want := range map[string]group{
		"":                        {"anonymous", ""},
		"[anon: Go: heap]":        {"anonymous", "Go: heap"},
		"[heap]":                  {"heap", ""},
		"[vdso]":                  {"kernel", ""},
		"pipe:[123]":              {"pipe", ""},
		"anon_inode:[eventfd]":    {"eventfd", ""},
		"anon_inode:inotify":      {"inotify", ""},
		"/memfd:ring12 (deleted)": {"memfd", "ring*"},
		"/SYSV0000002a (deleted)": {"shared memory", ""},
		"/dev/null":               {"device", "/dev/null"},
		"/tmp/x123":               {"file", "/tmp/*"},
		"/tmp/a:b (deleted)":      {"deleted", "/tmp/*"},
		"/":                       {"file", "/*"},
	} {
		assert.Contains(t, tallyItems([]item{targetItem(target)}), want, target)
	}
}

func BenchmarkTally(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint("directories=", n), func(b *testing.B) {
			var items []item
			for i := range n {
				items = append(items, targetItem(fmt.Sprintf("/tmp/job%d/out/data", i)))
			}
			for b.Loop() {
				tallyItems(items)
			}
		})
	}
}
