package leakcheck

import (
	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/units"
)

// cHeap counts the live blocks of each site, reachable or not.
var cHeap = detector{
	what: "C heap blocks", unavailable: !OnLinux, growthOnly: true, collects: true, kinds: lostBlocks.kinds,
	begin: func(c *Check) (probe, error) {
		if !chook.Imported {
			c.notes = append(c.notes, "the C heap was not checked; for that, "+chook.Import)
		}
		chook.Current.Begin(chook.OlderFrees)
		return probe{gained: liveCBlocks, end: func() { chook.Current.End(chook.OlderFrees) }}, nil
	},
}

func liveCBlocks(*look) (items []item, _ error) {
	live, olderFreed := chook.Current.Heap()
	for _, site := range olderFreed {
		items = append(items, blocksItem(-site.Blocks, -site.Bytes, site.Stack))
	}
	for _, site := range live {
		items = append(items, blocksItem(site.Blocks, site.Bytes, site.Stack))
	}
	return items, nil
}

func blocksItem(blocks, bytes int64, stack chook.Stack) item {
	return item{kind: CHeap, count: int(blocks), usage: units.Usage{Bytes: bytes}, stack: stack}
}
