//go:build linux && !tenure_posix

package watch

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// historyOf takes a sample each second of descriptors of the kinds that at gives.
func historyOf(samples int, at func(second int) map[string]int) *history {
	var h history
	for i := range samples {
		s := sample{groups: [resourceCount]tally{descriptors: {}}}
		for kind, n := range at(i) {
			s.groups[descriptors][group{Kind: kind}] = share{amount: int64(n)}
			s.totals[descriptors] += int64(n)
		}
		h.add(time.Duration(i)*time.Second, s)
	}
	return &h
}

var nofile = [resourceCount]limit{descriptors: {1000, "RLIMIT_NOFILE"}}

func TestAReportSaysWhatGrewHowFastAndWhenItMeetsItsLimit(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for name, c := range map[string]struct {
		at   func(second int) map[string]int
		end  ending
		want string
	}{
		"steady": {at: func(int) map[string]int { return map[string]int{"pipe": 9} }, want: "Nothing kept growing.\n"},
		"a leak": {
			at: func(i int) map[string]int { return map[string]int{"pipe": 2 * i} },
			want: "descriptors grew by 2 a second, from 0 to 200\n  pipe: 2 a second, from 0 to 200\n" +
				"  At that rate it would meet the limit of 1,000 (RLIMIT_NOFILE) in 7 minutes.\n",
		},
		"hidden by another group": {
			at:   func(i int) map[string]int { return map[string]int{"pipe": i / 10, "socket": r.IntN(800)} },
			want: " a minute, from 0 to 10\n  At that rate",
		},
		"moved between groups": {
			at:   func(i int) map[string]int { return map[string]int{"waiting": i, "open": 100 - i} },
			want: "descriptors stood at 100\n  waiting: 1 a second, from 0 to 100\n",
		},
		"stopped by its limit": {
			at:   func(i int) map[string]int { return map[string]int{"pipe": min(100*i, 1000)} },
			want: "descriptors stood at 1,000\n  That has met the limit of 1,000 (RLIMIT_NOFILE).\n",
		},
		"given back at the exit": {
			at: func(i int) map[string]int { return map[string]int{"pipe": i % 99} }, end: endExited,
			want: "descriptors grew by 1 a second",
		},
	} {
		assert.Contains(t, newReport(historyOf(101, c.at), nofile, c.end, 0).text(target{}), c.want, name)
	}
}

func TestAReportInJSONHasTheDocumentedFields(t *testing.T) {
	h := historyOf(101, func(i int) map[string]int { return map[string]int{"pipe": 2 * i} })
	var out strings.Builder
	require.NoError(t, jsonView{&out}.finish(target{}, h, newReport(h, nofile, endSignal, 0)))
	assert.Contains(t, out.String(), `"end":"signal","samples":101,"enough_samples":true,"findings":{"descriptors":{"amount":200,`+
		`"groups":[{"kind":"pipe","amount":200,"first":0,"per_second":2}],"first":0,"per_second":2,`+
		`"limit":{"amount":1000,"name":"RLIMIT_NOFILE"},"seconds_left":400}}}`)
}
