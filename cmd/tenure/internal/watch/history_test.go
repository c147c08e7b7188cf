//go:build linux && !tenure_posix

package watch

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAHistoryStaysBoundedAndStillFindsALeakAmongEndlessGroups(t *testing.T) {
	h := historyOf(5*mostPoints, func(i int) map[string]int {
		kinds := map[string]int{"leak": i / 10}
		for j := range mostRows + 10 {
			kinds[fmt.Sprint(i, "-", j)] = 1
		}
		return kinds
	})
	assert.LessOrEqual(t, len(h.times), mostPoints)
	assert.Len(t, h.rows[descriptors], mostRows+1)
	sum := int64(0)
	for _, row := range h.rows[descriptors] {
		assert.Len(t, row.points, len(h.times))
		sum += row.amount
	}
	assert.Equal(t, h.totals[descriptors].amount, sum)
	leak := newReport(h, nofile, endSignal, 0).findings[0].groups[0]
	assert.Equal(t, "leak", leak.label())
	assert.InEpsilon(t, 0.1, leak.rate, 0.01)
}
