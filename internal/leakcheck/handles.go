package leakcheck

import (
	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/leakcheck/syshook"
)

// Handle is a cgo.Handle that was never deleted.
const Handle Kind = "cgo-handle"

var handles = detector{
	what: "cgo handles", unavailable: !OnLinux, finalizable: true, signed: true,
	kinds: map[Kind]wording{
		Handle: {"cgo.Handle", "never deleted", "call its Delete once C is done with it; if it is kept for life, pass IgnoreFunction", failing},
	},
	begin: func(*Check) (probe, error) {
		w := &handleWatch{next: chook.Current.NextHandle()}
		return probe{gained: w.gained}, nil
	},
}

// A handleWatch tries each new number once, and after that only those that were live.
type handleWatch struct {
	next uintptr
	live []uintptr
}

type handleID uintptr

func (w *handleWatch) gained(*look) (items []item, _ error) {
	var live []uintptr
	try := func(h uintptr) {
		if value, ok := chook.Current.HandleType(h); ok {
			name := "of a " + value
			it := item{kind: Handle, id: handleID(h), count: 1, name: name, class: name, clue: handleClue(h)}
			live, items = append(live, h), append(items, it.signedBy(syshook.Handle(h)))
		}
	}
	for _, h := range w.live {
		try(h)
	}
	end := chook.Current.NextHandle()
	for h := w.next; h+1 < end; h++ { // The last was made only to learn its number.
		try(h)
	}
	w.next, w.live = end, live
	return items, nil
}
