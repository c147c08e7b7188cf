package leakcheck

import (
	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/procfs"
)

// The kinds of thread that C code leaves behind.
const (
	Thread        Kind = "thread"
	RunningThread Kind = "running-thread"
)

var threads = detector{
	what: "C threads", unavailable: !OnLinux, finalizable: true,
	kinds: map[Kind]wording{
		Thread: {"C thread", "ended and never joined", "join it or detach it, or close whatever started it; until then it keeps its stack", failing},
		RunningThread: {
			"C thread", "still running", "stop it, or close whatever started it; a pool that is kept for life, as OpenMP's is, needs nothing", noted,
		},
	},
	begin: withoutBaseline(gainedThreads),
}

type threadID chook.Serial

func gainedThreads(l *look) (items []item, _ error) {
	for _, t := range chook.Current.Threads(l.cSince) {
		it := item{kind: Thread, id: threadID(t.Serial), count: 1, stack: t.Stack}
		if !t.Ended {
			// One that is not asleep may be about to end.
			state, err := procfs.Stat(t.TID)
			it.kind, it.unsettled = RunningThread, t.TID == 0 || err != nil || state.State != 'S'
		}
		items = append(items, it)
	}
	return items, nil
}
