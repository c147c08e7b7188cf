//go:build !windows

package origin

import (
	"math"
	"reflect"
	"time"

	"github.com/tenure/tenure/internal/goroutine"
	"github.com/tenure/tenure/internal/peek"
)

// readClock reads the clock by which package testing times a test.
func readClock() Stamp { return Stamp(goroutine.Now()) }

// stampOf converts a testing.highPrecisionTime.
func stampOf(reading reflect.Value) (at Stamp, known bool) {
	then := peek.Field[time.Time](reading, "now")
	if then == nil || !goroutine.RealTime(*then) || !goroutine.RealTime(time.Now()) {
		return 0, false
	}
	// Each estimate is late by the time between its two readings, which a preemption makes long.
	at = math.MaxInt64
	for range 3 {
		elapsed := time.Since(*then)
		at = min(at, readClock()-Stamp(elapsed))
	}
	return at, true
}
