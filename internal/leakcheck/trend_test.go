package leakcheck

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests are of arithmetic alone, and cannot import the package that has AssertNoLeaks.

// sampled returns the curve of an amount that is asked for after each step in turn.
func sampled(s schedule, amount func(step int) int) (c curve) {
	for window := 1; window <= s.last(); window++ {
		for step := s.ends[window-1] + 1; step <= s.ends[window]; step++ {
			c[window] = int64(amount(step))
		}
	}
	return c
}

func isLeak(s schedule, amount func(step int) int) bool {
	c := sampled(s, amount)
	return s.isDense(c, floor{inAll: 1}) || s.isSparse(c, 1, 0)
}

func TestScheduleHasExactlyTheStepsAskedForAndNoEmptyWindow(t *testing.T) {
	assert.Equal(t, []int{0, 150, 300, 445, 592, 765, 884, 1050, 1200}, newSchedule(1200).ends)
	assert.Equal(t, 1<<31-1, newSchedule(1<<31-1).steps())
	for steps := 1; steps < 3000; steps++ {
		s := newSchedule(steps)
		require.Equal(t, steps, s.steps())
		require.Equal(t, steps >= 3, s.canJudge())
		for window := 1; window <= s.last(); window++ {
			require.Positive(t, s.length(window), steps)
		}
		if s.canJudge() {
			require.True(t, isLeak(s, func(step int) int { return step }), steps)
			require.False(t, isLeak(s, func(int) int { return 1 }), steps)
		}
	}
}

func TestLeakOnceAnEpisodeIsFoundInEveryPhase(t *testing.T) {
	for steps, periods := range map[int][]int{600: {50, 150, 200}, 800: {200}, 1200: {10, 100, 150, 200, 250}, 2400: {200, 250}, 12000: {200}} {
		for _, period := range periods {
			for phase := range period {
				require.True(t, isLeak(newSchedule(steps), func(step int) int { return 3 * ((step + phase) / period) }),
					"%d steps, period %d, phase %d", steps, period, phase)
			}
		}
	}
}

func TestLeakInEpisodesOfUnevenLengthIsMostlyFound(t *testing.T) {
	random, found := rand.New(rand.NewPCG(1, 1)), 0
	for range 1000 {
		lost, next := 0, random.IntN(200)
		if isLeak(newSchedule(1200), func(step int) int {
			if step > next {
				lost, next = lost+1, step+150+random.IntN(100)
			}
			return lost
		}) {
			found++
		}
	}
	assert.Greater(t, found, 950)
}

func TestSawtoothIsNeitherLeakNorDoubling(t *testing.T) {
	s, phases := newSchedule(1200), 50
	if testing.Short() {
		phases = 5
	}
	for period := 2; period <= 850; period++ {
		for phase := 0; phase < period; phase += 1 + period/phases {
			saw := func(step int) int { return 64 * ((step + phase) % period) }
			require.False(t, isLeak(s, saw), "period %d, phase %d", period, phase)
			require.False(t, s.isDoubling(sampled(s, saw)), "period %d, phase %d", period, phase)
		}
	}
}

func TestCacheThatFillsIsNoLeak(t *testing.T) {
	s, random := newSchedule(1200), rand.New(rand.NewPCG(2, 2))
	for full := 1; full <= 1050; full++ {
		for _, every := range []int{1, 7, 64, 100} {
			require.False(t, isLeak(s, func(step int) int { return min(step, full) / every }), "full at %d, one in %d", full, every)
		}
	}
	for keys := 1; keys <= 500; keys++ {
		seen := map[int]bool{}
		require.False(t, isLeak(s, func(int) int { seen[random.IntN(keys)] = true; return len(seen) }), "%d keys", keys)
	}
}

// A pool that grows to its greatest demand so far can, by chance, do just what a leak does.
func TestHighWaterMarkHardlyEverLooksLikeALeak(t *testing.T) {
	random, alarms := rand.New(rand.NewPCG(3, 3)), 0
	for range 2000 {
		most := 0
		if isLeak(newSchedule(1200), func(int) int { most = max(most, int(3*random.ExpFloat64())); return most }) {
			alarms++
		}
	}
	assert.LessOrEqual(t, alarms, 1)
}

func TestStorageIsDoublingOnlyIfItHasNotStopped(t *testing.T) {
	s := newSchedule(1200)
	storage := func(first int, factor float64, full int) curve {
		room := float64(first)
		return sampled(s, func(step int) int {
			for room < float64(64*min(step, full)) {
				room *= factor
			}
			return int(room)
		})
	}
	for first := 64; first < 128; first++ {
		for _, factor := range []float64{1.25, 1.5, 2} {
			require.True(t, s.isDoubling(storage(first, factor, 1200)), "from %d by %v", first, factor)
			require.False(t, s.isStraight(storage(first, factor, 1200)), "from %d by %v", first, factor)
			require.False(t, s.isDoubling(storage(first, factor, 590)), "from %d by %v", first, factor)
		}
	}
	assert.False(t, s.isDoubling(sampled(s, func(step int) int { return step / 700 << 20 })), "a late singleton")
}

func TestErrorsOfATeamNeitherMakeALeakNorHideOne(t *testing.T) {
	s := newSchedule(1200)
	teamLeaks := func(workersDrift bool, kibInWindow func(worker, window int) int) bool {
		var sum curve
		byProcess := map[process]*curve{}
		for worker := range 12 {
			c := partOf(&byProcess, process{pid: worker, isWorker: true})
			for w := 1; w <= s.last(); w++ {
				c[w] = c[w-1] + int64(kibInWindow(worker, w))<<10
				sum[w] += c[w]
			}
		}
		return s.processesLeak(sum, byProcess, workersDrift)
	}
	uneven := func(_, window int) int { return []int{100, 700, 200}[window%3] }
	assert.False(t, teamLeaks(true, uneven))
	assert.True(t, teamLeaks(false, uneven))
	for _, drift := range []bool{false, true} {
		assert.True(t, teamLeaks(drift, func(_, window int) int { return s.length(window) }), "each loses 1 KiB a step")
		assert.True(t, teamLeaks(drift, func(worker, window int) int {
			if worker == 5 {
				return 8 * s.length(window)
			}
			return []int{-200, 200}[window%2]
		}), "one loses 8 KiB a step, and the sum falls now and then")
	}
}

func TestReportNamesTheProcessesThatGrowAndLosesNoGrowth(t *testing.T) {
	s := newSchedule(1200)
	told := func(path func(int) string, kibPerStep ...int) ([]string, int) {
		whole := new(series)
		for pid, kib := range kibPerStep {
			c := partOf(&whole.byProcess, process{path: path(pid), pid: pid})
			whole.latest.Names = addExamples(whole.latest.Names, path(pid))
			for w := 1; w <= s.last(); w++ {
				c[w] = c[w-1] + int64(kib*s.length(w))<<10
				whole.bytes[w] += c[w]
			}
		}
		got := s.growersFirst(whole, false)
		return got.latest.Names, int(s.gain(got.bytes)>>10) / s.measured()
	}
	check := func(wantNames []string, wantRate int, path func(int) string, kibPerStep ...int) {
		t.Helper()
		names, rate := told(path, kibPerStep...)
		assert.Equal(t, []any{wantNames, wantRate}, []any{names, rate})
	}
	check([]string{"6"}, 16, strconv.Itoa, 0, 0, 0, 0, 0, 0, 16)
	check([]string{"6", "0", "1", "2", "3"}, 28, strconv.Itoa, 2, 2, 2, 2, 2, 2, 16)
	check([]string{"0", "1", "2", "3", "4"}, 14, strconv.Itoa, 2, 2, 2, 2, 2, 2, 2)
	check([]string{"sim (pid 1)"}, 16, func(int) string { return "sim" }, 0, 16, 0)
}
