package leakcheck

import (
	"slices"
	"strings"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/units"
)

// CHeap is blocks from the malloc family.
const CHeap Kind = "c-heap"

var cHeap = detector{
	what: "C heap blocks", growthOnly: true,
	kinds: map[Kind]wording{
		CHeap: {"C heap block", "not freed",
			"free it, or report it to the library's authors; if it is a cache that fills later, raise Steps or pass IgnoreFunction"},
	},
	begin: func(c *Check) (probe, error) {
		if !chook.Imported {
			c.notes = append(c.notes, `the C heap was not checked; for that, import _ "`+origin.Module+`lifecycle/ctrace"`)
		}
		chook.Current.Begin(true)
		return probe{gained: liveCBlocks, end: func() { chook.Current.End(true) }}, nil
	},
}

func liveCBlocks(*look) ([]item, error) {
	sites, olderFreed := chook.Current.Heap()
	items := []item{{kind: CHeap, class: olderClass, usage: units.Usage{Bytes: olderFreed}}}
	for _, site := range sites {
		// The Go runtime's threads come and go by themselves.
		ownThread := slices.ContainsFunc(site.Stack, func(f origin.Frame) bool {
			return strings.Contains(f.Function, "cgo_") && strings.Contains(f.Function, "thread")
		})
		if !ownThread {
			items = append(items, item{kind: CHeap, count: int(site.Blocks), usage: units.Usage{Bytes: site.Bytes}, stack: site.Stack})
		}
	}
	return items, nil
}
