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

func FuzzAnyTargetHasARowThatFits(f *testing.F) {
	for _, target := range []string{"[anon: Go]", "/memfd:a1 (deleted)", "/tmp/語\x1b[2J/\xff", " (deleted)", "//", ":"} {
		f.Add(target, uint8(9))
	}
	f.Fuzz(func(t *testing.T, target string, width uint8) {
		groups := tallyItems([]item{targetItem(target)})
		assert.Len(t, groups, 1)
		for g := range groups {
			label := shorten((&row{group: g}).label(), int(width))
			assert.LessOrEqual(t, cells(label), int(width))
			assert.NotRegexp(t, `[\x00-\x1f]`, label)
		}
	})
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
