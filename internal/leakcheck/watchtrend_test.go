package leakcheck

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// WatchInSteps lets the tests of a watch do without a clock. It calls step before each look,
// and takes a minute to have passed.
func WatchInSteps(config Config, step func(look int)) Report {
	w := startWatch(config, nil)
	defer w.stop()
	for n, at := range everyMinute() {
		step(n)
		w.collectIfDue(at.elapsed)
		w.sample(at)
	}
	return w.conclude().report(&config)
}

func everyMinute() (taken []lookTime) {
	for n := range allLooks {
		taken = append(taken, lookTime{n / looksInWindow, time.Duration(n+1) * time.Minute})
	}
	return taken
}

var minutes = newTimeline(everyMinute())

func isGrowth(l *levels) bool { return minutes.grows(l, 1) || minutes.growsInJumps(l, 1) }

// growsIn returns in how many of 2,000 watches an amount is taken to grow.
func growsIn(amount func(look float64, random *rand.Rand) float64) (times int) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var l levels
		for n := range l {
			l[n] = int64(amount(float64(n), random))
		}
		if isGrowth(&l) {
			times++
		}
	}
	return times
}

func TestFloorOfALoadThatComesAndGoesDoesNotGrow(t *testing.T) {
	for name, amount := range map[string]func(float64, *rand.Rand) float64{
		"constant":           func(float64, *rand.Rand) float64 { return 9 },
		"a hill":             func(n float64, r *rand.Rand) float64 { return 900*math.Sin(n/36*math.Pi) + 10*r.Float64() },
		"a late fall":        func(n float64, _ *rand.Rand) float64 { return math.Mod(n, 35) },
		"a step":             func(n float64, r *rand.Rand) float64 { return 500*math.Floor(n/20) + 10*r.Float64() },
		"a sawtooth":         func(n float64, _ *rand.Rand) float64 { return math.Mod(n, 13) },
		"a cache that ends":  func(n float64, _ *rand.Rand) float64 { return 100 * min(n, 24) },
		"a cache that slows": func(n float64, _ *rand.Rand) float64 { return 1e6 * -math.Expm1(-n/15) },
	} {
		assert.Zero(t, growsIn(amount), name)
	}
	assert.LessOrEqual(t, growsIn(func(_ float64, r *rand.Rand) float64 { return 1000 + 100*r.NormFloat64() }), 1, "noise")
}

func TestLeakGrowsBeneathALoad(t *testing.T) {
	assert.Equal(t, 2000, growsIn(func(n float64, _ *rand.Rand) float64 { return n }))
	assert.Equal(t, 2000, growsIn(func(n float64, _ *rand.Rand) float64 { return n / 7 }), "less than one in a window")
	assert.Greater(t, growsIn(func(n float64, r *rand.Rand) float64 { return 10*n + 50*r.Float64() }), 1950, "under noise")
	assert.Greater(t, growsIn(func(n float64, r *rand.Rand) float64 { return n + 1000*float64(r.IntN(4)/3) }), 1900, "under bursts")
}

func TestASliceThatIsAppendedToGrows(t *testing.T) {
	for _, older := range []float64{0.5, 3, 10} { // That is how long it has grown before the watch.
		for phase := 0.0; phase < 1; phase += 0.125 {
			var capacity levels
			for n := range capacity {
				capacity[n] = int64(1e6 * math.Pow(1.25, math.Ceil(math.Log(older+float64(n))/math.Log(1.25)+phase)))
			}
			assert.True(t, isGrowth(&capacity), "older %v, phase %v", older, phase)
		}
	}
}

func TestRatesOfAWatchAreWordedInTime(t *testing.T) {
	for want, leak := range map[string]Leak{
		"each second adds 1 descriptor that no scope owns":             {Kind: Descriptor, PerSecond: 1.01},
		"each second adds 2.5 goroutines still running":                {Kind: Goroutine, PerSecond: 2.5},
		"each minute adds 15 mappings that no scope owns (60 KiB)":     {Kind: Mapping, PerSecond: 0.25, BytesPerSecond: 1024},
		"each hour adds 36 descriptors that no scope owns":             {Kind: Descriptor, PerSecond: 0.01},
		"each second adds about 2,048 C heap blocks not freed (2 MiB)": {Kind: CHeap, PerSecond: 2048, BytesPerSecond: 2 << 20},
		"each second adds 1 KiB to the C heap":                         {Kind: CHeap, BytesPerSecond: 1024},
		"each second adds 1 KiB to a process":                          {Kind: ProcessMemory, BytesPerSecond: 1024},
	} {
		text := Report{Leaks: []Leak{leak}}.String()
		assert.Contains(t, text, "found steady growth at 1 place\n\n"+want+"\n")
		assert.NotContains(t, text, "tep")
	}
}

func TestOwnMemoryOfAWorkerIsNamedByItsPath(t *testing.T) {
	const name = thisProcess + ", outside Go's heap"
	w := &workerCheck{Peer: Peer{PID: 41, Index: 6, Path: "run/team/worker 6"}}
	w.latest.Conclusion.Grown = []grown{{Leak: Leak{Kind: ProcessMemory, Names: []string{name}}, Class: name}}
	c := (&workerChecks{list: []*workerCheck{w}}).addTo(conclusion{})
	assert.Equal(t, []string{"run/team/worker 6 (pid 41), outside Go's heap"}, c.Grown[0].Names)
}
