package arena

import (
	"time"

	"github.com/tenure/tenure/internal/sys"
)

// A pace keeps the guard from slowing a hot loop. A move costs some system calls. One that leaves a
// remnant cannot take its pages along, so it also costs a fault for each that is used again. Both are
// paid for by waiting several times as long as they take, and both may run up some debt first.
type pace struct {
	movesPaidAt, pagesPaidAt time.Duration // These are times on the real clock.
}

const (
	waitPerMove = 200 * time.Microsecond
	waitPerPage = 20 * time.Microsecond

	movesOnCredit = 256
	bytesOnCredit = 200 << 20

	// So few pages are included in the price of a move.
	freePages = 4
)

// allows reports whether a move that loses so many pages may be made now, and if so charges for it.
func (p *pace) allows(now time.Duration, lostPages int) bool {
	pages := max(lostPages-freePages, 0)
	if p.movesPaidAt-now >= movesOnCredit*waitPerMove ||
		pages > 0 && p.pagesPaidAt-now >= time.Duration(bytesOnCredit/sys.PageSize)*waitPerPage {
		return false
	}
	p.movesPaidAt = max(p.movesPaidAt, now) + waitPerMove
	p.pagesPaidAt = max(p.pagesPaidAt, now) + time.Duration(pages)*waitPerPage
	return true
}
