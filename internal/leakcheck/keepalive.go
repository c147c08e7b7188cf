package leakcheck

import (
	"slices"
	"strings"

	"github.com/tenure/tenure/internal/origin"
)

// An HTTP client keeps its connection after a response has been read and closed, and TestMain may
// close the server later. So the command leaves such a connection to the check after the last test.

// idleDialers returns the goroutines, long ended, that dialled those connections. One whose
// response has not been closed is not among them, since its reader waits for that and not for the network.
func idleDialers() map[uint64]bool {
	dialers := map[uint64]bool{}
	for _, g := range origin.Goroutines() {
		reads := func(f origin.Frame) bool { return isInHTTP(f) && strings.HasSuffix(f.Function, "Conn).readLoop") }
		if g.State == "IO wait" && slices.ContainsFunc(g.Stack, reads) {
			dialers[g.Creator] = g.Creator != 0
		}
	}
	return dialers
}

func isInHTTP(f origin.Frame) bool { return strings.HasPrefix(f.Function, "net/http") }

// isKeptAlive reports whether an item is the socket or a goroutine of an idle connection.
func (l *look) isKeptAlive(it item) bool {
	if it.kind != Descriptor && it.kind != Goroutine || it.forgotten || !slices.ContainsFunc(it.stack, isInHTTP) {
		return false
	}
	self, creator := it.maker.Goroutines()
	return l.idleDialers()[self] || l.idleDialers()[creator] || l.idleDialers()[it.creator]
}
