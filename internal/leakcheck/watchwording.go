package leakcheck

import (
	"cmp"
	"fmt"
	"math"

	"github.com/tenure/tenure/internal/units"
)

// adviceOfWatch replaces the advice that speaks of steps, or of what only a search can tell.
var adviceOfWatch = map[Kind]string{
	GoHeap:        "stop referring to it; if it is a cache that is still filling, watch again later or pass IgnoreFunction",
	CHeap:         "free it, or close whatever made it; if it is a cache that is still filling, watch again later or pass IgnoreFunction",
	ProcessMemory: "for this process, import ctrace, and if that names no line look for a raw mmap; for another, run tenure watch on its pid",
}

var heapNames = map[Kind]string{GoHeap: "Go's heap", CHeap: "the C heap"}

func (l Leak) isWatched() bool { return l.PerSecond > 0 || l.BytesPerSecond > 0 }

func (l Leak) advice() string {
	if advice, differs := adviceOfWatch[l.Kind]; differs && l.isWatched() {
		return advice
	}
	return wordingOf(l.Kind).advice
}

// rateInTime words the growth in a second, or in the shortest unit that holds a whole thing.
func (l Leak) rateInTime(noun, state string) string {
	if l.PerSecond == 0 {
		return fmt.Sprintf("each second adds %s to %s", units.Bytes(int64(math.Ceil(l.BytesPerSecond))), cmp.Or(heapNames[l.Kind], "a "+noun))
	}
	unit, seconds := "second", 1.0
	if l.PerSecond < 1.0/60 {
		unit, seconds = "hour", 3600
	} else if l.PerSecond < 1 {
		unit, seconds = "minute", 60
	}
	count := l.PerSecond * seconds
	amount := units.Count(int64(math.Round(count)), noun)
	if tenths := math.Round(count * 10); count < 10 && math.Mod(tenths, 10) != 0 {
		amount = fmt.Sprintf("%.1f %s", tenths/10, units.Plural(noun))
	}
	if l.Kind.isHeap() {
		amount = "about " + amount
	}
	text := fmt.Sprintf("each %s adds %s %s", unit, amount, state)
	if l.BytesPerSecond > 0 {
		text += " (" + units.Bytes(int64(math.Ceil(l.BytesPerSecond*seconds))) + ")"
	}
	return text
}
