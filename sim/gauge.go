package sim

import (
	"time"

	"github.com/tenure/tenure/internal/goroutine"
	"github.com/tenure/tenure/lifecycle"
)

// A reading is the kernel's count of what a worker holds.
type reading [amounts]int64

const (
	descriptors = iota
	mappings
	anonymousBytes // are in RAM or in swap
	sharedBytes    // are those of shared memory that the worker has touched
	sharedMapped   // are those that it could touch
	amounts
)

// share returns the largest part of a limit that has been gained since an earlier reading.
func (r reading) share(since reading, limit lifecycle.Usage) (share float64) {
	gain := func(amount int) int64 { return r[amount] - since[amount] }
	// Touching more of what was mapped all along, such as the batch's own arrays, is no gain.
	bytes := gain(anonymousBytes) + max(min(gain(sharedBytes), gain(sharedMapped)), 0)
	for _, part := range [][2]int64{{gain(descriptors), int64(limit.FDs)}, {gain(mappings), int64(limit.Mappings)}, {bytes, limit.Bytes}} {
		if part[1] > 0 {
			share = max(share, float64(part[0])/float64(part[1]))
		}
	}
	return share
}

// A gauge decides when a worker has gained too much, for [RestartAbove].
//
// What a new worker would gain just the same must not count, or each would be replaced in its
// turn. So the gauge leaves out what comes between an environment's arrival and the next reset in
// the worker. And if the limit is passed while the worker is young, it takes that for warming up,
// and counts only from the end of that time.
type gauge struct {
	pid     int
	limit   lifecycle.Usage
	workers int // is how many gauges share the time for reading
	shard   span

	base, last    reading
	phase         []phase // is that of each environment of the shard
	arrivals      int     // counts those that are not absent
	firstEpisodes int     // counts those that are in their first
	episodes      int     // counts the episodes that have ended here
	arriving      bool    // says that an environment has arrived since the last reading
	warmingUp     bool

	// The next reading is due after so many more episodes, or else at that time.
	stride, lastEpisodes int
	cost, dueAt          time.Duration
}

// A phase is how far an environment has come in one worker.
type phase uint8

const (
	absent         phase = iota
	inFirstEpisode       // is in its first episode there
	pastFirstEpisode
)

func newGauge(pid int, limit lifecycle.Usage, workers int, shard span) *gauge {
	return &gauge{pid: pid, limit: limit, workers: workers, shard: shard, phase: make([]phase, shard.len()), arriving: true}
}

// admit notes that environment i is about to be reset in the worker. Unless the worker is new,
// exceeded has just been told of it. A nil gauge does nothing.
func (g *gauge) admit(i int) {
	if g != nil && g.phase[i-g.shard.from] == absent {
		g.phase[i-g.shard.from], g.arriving = inFirstEpisode, true
		g.arrivals++
		g.firstEpisodes++
	}
}

// young reports whether some environment is still in its first episode. Since that may never
// end, youth is also over after two episodes for each.
func (g *gauge) young() bool { return g.firstEpisodes > 0 && g.episodes < 2*g.arrivals }

// exceeded reports whether the worker must be replaced before envs are reset.
func (g *gauge) exceeded(envs []int) (bool, error) {
	young, due := g.young(), g.arriving
	for _, i := range envs {
		s := &g.phase[i-g.shard.from]
		if *s == absent {
			due = true
			continue
		}
		if *s == inFirstEpisode {
			*s = pastFirstEpisode
			g.firstEpisodes--
		}
		g.episodes++
	}
	since, began := g.episodes-g.lastEpisodes, goroutine.Now()
	if !due && young == g.young() && since < g.stride && began < g.dueAt {
		return false, nil
	}
	now, err := measure(g.pid, g.limit)
	if err != nil {
		return false, err
	}
	if g.arriving {
		for amount := range g.base {
			g.base[amount] += now[amount] - g.last[amount]
		}
		g.last, g.arriving, g.stride = now, false, 0
	}
	share := now.share(g.base, g.limit)
	g.warmingUp = young && (g.warmingUp || share > 1)
	if g.warmingUp {
		g.base, share = now, 0
	}
	g.pace(began, 1-share, now.share(g.last, g.limit)/float64(max(since, 1)))
	g.last, g.lastEpisodes = now, g.episodes
	return share > 1, nil
}

// pace sets when to read again, given the share of the limit that is left and the share that an
// episode has lately taken. A steady leak is so read before it has used half of what is left, and
// one that sets in later as soon as a small part of the batch's time allows.
func (g *gauge) pace(began time.Duration, left, rate float64) {
	const timeShare, mostStride = 32, 1 << 24
	g.stride = min(max(4*g.stride, 1), mostStride)
	if rate > 0 {
		g.stride = int(min(float64(g.stride), max(left/rate/2, 1)))
	}
	cost := goroutine.Now() - began
	if g.cost > 0 {
		cost = min(cost, 2*g.cost) // On a busy machine, one reading may include a wait for the processor.
	}
	g.cost, g.dueAt = cost, began+cost*timeShare*time.Duration(g.workers)
}
