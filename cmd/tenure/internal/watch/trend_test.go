//go:build linux && !tenure_posix

package watch

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// A shape gives an amount for each moment x of a watch, from 0 to 1.
type shape func(x float64) float64

func between(r *rand.Rand, low, high float64) float64 { return low + r.Float64()*(high-low) }
func ramp(x, from, to float64) float64                { return min(max((x-from)/(to-from), 0), 1) }
func tooth(x float64) float64                         { return x - math.Floor(x) }

// rateOf passes a shape through a history, and returns its gain over the watch as a report has it.
func rateOf(f shape, noise func() float64, samples int) float64 {
	var h history
	for i := range samples {
		x := float64(i) / float64(samples)
		h.add(time.Duration(x*float64(time.Second)), sample{totals: [resourceCount]int64{1000 + int64(f(x)+noise())}})
	}
	return growthRate(h.times, h.totals[descriptors].points, descriptors.leastGrowth())
}

// forEachWatch calls check with the rates of many seeded watches of a shape, for each kind of noise and length.
func forEachWatch(t *testing.T, shapes map[string]func(*rand.Rand) shape, check func(t *testing.T, rates []float64)) {
	lengths := []int{50, 100, 300}
	if testing.Short() {
		lengths = []int{100}
	}
	for name, newShape := range shapes {
		t.Run(name, func(t *testing.T) {
			r := rand.New(rand.NewPCG(1, 2))
			var rates []float64
			for _, noise := range []func() float64{
				func() float64 { return 0 },
				func() float64 { return 30 * r.Float64() },
				func() float64 { return 8 * r.NormFloat64() },
				func() float64 { return 500 * float64(r.IntN(10)/9) },
			} {
				for _, samples := range lengths {
					for range 25 {
						rates = append(rates, rateOf(newShape(r), noise, samples))
					}
				}
			}
			check(t, rates)
		})
	}
}

func shareAboveZero(rates []float64) (share float64) {
	for _, rate := range rates {
		if rate > 0 {
			share += 1 / float64(len(rates))
		}
	}
	return share
}

func TestWhatDoesNotKeepGrowingIsNotCalledGrowth(t *testing.T) {
	forEachWatch(t, map[string]func(*rand.Rand) shape{
		"steady":  func(*rand.Rand) shape { return func(float64) float64 { return 0 } },
		"falling": func(*rand.Rand) shape { return func(x float64) float64 { return -100 * x } },
		"sawtooth": func(r *rand.Rand) shape {
			teeth, phase := between(r, 2, 12), r.Float64()
			return func(x float64) float64 { return 200 * tooth(x*teeth+phase) }
		},
		"wave": func(r *rand.Rand) shape {
			waves, phase := between(r, 1.5, 8), r.Float64()
			return func(x float64) float64 { return 100 * math.Sin(2*math.Pi*(x*waves+phase)) }
		},
		"one step": func(r *rand.Rand) shape {
			at, size := r.Float64(), between(r, 10, 300)
			return func(x float64) float64 { return size * ramp(x, at, at+0.01) }
		},
		"a burst that has ended": func(r *rand.Rand) shape {
			to := between(r, 0.1, 0.7)
			from := between(r, 0, to)
			return func(x float64) float64 { return 300 * ramp(x, from, to) }
		},
		"a burst that was given back": func(r *rand.Rand) shape {
			to := between(r, 0.3, 0.9)
			return func(x float64) float64 { return 300 * (ramp(x, 0, to) - ramp(x, to, to+0.01)) }
		},
	}, func(t *testing.T, rates []float64) {
		t.Logf("%.1f%% of %d are called growth", 100*shareAboveZero(rates), len(rates))
		assert.LessOrEqual(t, shareAboveZero(rates), 0.01)
	})
}

func TestLeaksAreFoundUnderNoiseWithTheirRate(t *testing.T) {
	const gain = 100
	forEachWatch(t, map[string]func(*rand.Rand) shape{
		"even": func(*rand.Rand) shape { return func(x float64) float64 { return gain * x } },
		"stepwise": func(r *rand.Rand) shape {
			steps, phase := between(r, 4, 12), r.Float64()
			return func(x float64) float64 { return gain / steps * math.Floor(x*steps+phase) }
		},
		"under a sawtooth": func(r *rand.Rand) shape {
			teeth, phase := between(r, 6, 12), r.Float64()
			return func(x float64) float64 { return gain*x + 50*tooth(x*teeth+phase) }
		},
		"after a warm-up": func(r *rand.Rand) shape {
			to := between(r, 0.05, 0.3)
			return func(x float64) float64 { return gain*x + 2000*ramp(x, 0, to) }
		},
		"under a burst": func(r *rand.Rand) shape {
			from := between(r, 0, 0.5)
			return func(x float64) float64 { return gain*x + 2000*(ramp(x, from, from+0.01)-ramp(x, from+0.25, from+0.26)) }
		},
		"from part of the way": func(r *rand.Rand) shape {
			from := between(r, 0.1, 0.5)
			return func(x float64) float64 { return gain * max(x-from, 0) }
		},
	}, func(t *testing.T, rates []float64) {
		t.Logf("%.1f%% of %d are called growth", 100*shareAboveZero(rates), len(rates))
		assert.GreaterOrEqual(t, shareAboveZero(rates), 0.9)
		slices.Sort(rates)
		assert.InEpsilon(t, gain, rates[len(rates)/2], 0.1)
	})
}

func TestAFewDescriptorsOverAWholeWatchAreGrowth(t *testing.T) {
	assert.InEpsilon(t, 4, rateOf(func(x float64) float64 { return 4 * x }, func() float64 { return 0 }, 100), 0.25)
}

func TestALeakSmallerThanItsNoiseIsFoundInALongWatch(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	assert.InEpsilon(t, 20, rateOf(func(x float64) float64 { return 20 * x }, func() float64 { return 100 * r.Float64() }, 10_000), 0.25)
}
