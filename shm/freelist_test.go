package shm

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/lifecycle"
)

type byteState int

const (
	coldByte byteState = iota
	warmByte
	takenByte
)

// A naiveList is the model of a freeList: a state for each byte.
type naiveList []byteState

// stretches returns the longest ranges whose bytes all have one of the states.
func (m naiveList) stretches(states ...byteState) (found []span) {
	for at, state := range m {
		if !slices.Contains(states, state) {
			continue
		}
		if len(found) == 0 || found[len(found)-1].end() != at {
			found = append(found, span{offset: at})
		}
		found[len(found)-1].size++
	}
	return found
}

func (m naiveList) set(s span, state byteState) {
	for at := s.offset; at < s.end(); at++ {
		m[at] = state
	}
}

func (m naiveList) put(s span) {
	if s.warm {
		m.set(s, warmByte)
	} else {
		m.set(s, coldByte)
	}
}

func (m naiveList) take(size int) (parts []span, ok bool) {
	choices := m.stretches(warmByte)
	slices.SortStableFunc(choices, func(a, b span) int { return a.size - b.size })
	choices = append(choices, m.stretches(warmByte, coldByte)...)
	i := slices.IndexFunc(choices, func(s span) bool { return s.size >= size })
	if i < 0 {
		return nil, size == 0
	}
	for at := choices[i].offset; at < choices[i].offset+size; at++ {
		warm := m[at] == warmByte
		if len(parts) == 0 || parts[len(parts)-1].warm != warm {
			parts = append(parts, span{offset: at, warm: warm})
		}
		parts[len(parts)-1].size++
		m[at] = takenByte
	}
	return parts, true
}

func (m naiveList) largest() (size int) {
	for _, s := range m.stretches(warmByte, coldByte) {
		size = max(size, s.size)
	}
	return size
}

func TestFreeListChoosesAsANaiveListDoes(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		capacity := int(seed * 15)
		list, model := newFreeList(capacity), make(naiveList, capacity)
		var held []span
		for step := range 1000 {
			size := random.IntN(2 << random.IntN(6))
			// The list fills and drains by turns, so that it is tried at every density.
			takes := 3 + 3*(step/150%2)
			switch op := random.IntN(10); {
			case op < takes:
				want, wantOK := model.take(size)
				got, ok := list.take(size)
				require.Equal(t, []any{want, wantOK}, []any{got, ok}, "seed %d, step %d", seed, step)
				if len(got) > 0 {
					held = append(held, span{offset: got[0].offset, size: size})
				}
			case op < 9 && len(held) > 0:
				i := random.IntN(len(held))
				s := span{held[i].offset, held[i].size, random.IntN(3) > 0}
				held = slices.Delete(held, i, i+1)
				model.put(s)
				list.put(s)
			case size > 0 && slices.Contains(model, warmByte):
				warm := model.stretches(warmByte)
				last := warm[len(warm)-1]
				n := min(size, last.size)
				want := span{last.end() - n, n, true}
				require.Equal(t, want, list.takeLastWarm(size), "seed %d, step %d", seed, step)
				model.set(want, takenByte)
				held = append(held, want)
			}
			require.Equal(t, model.largest(), list.largest(), "seed %d, step %d", seed, step)
		}
	}
}

// holePatterns give the ith of n holes. Each has 2n+2 bytes to itself.
var holePatterns = map[string]func(i, n int) (size int, warm bool){
	"warm":           func(int, int) (int, bool) { return 1, true },
	"cold":           func(int, int) (int, bool) { return 1, false },
	"rising":         func(i, _ int) (int, bool) { return 1 + i, true },
	"falling":        func(i, n int) (int, bool) { return n - i, i%2 == 0 },
	"warm then cold": func(i, _ int) (int, bool) { return 1, i == 0 },
	"last one fits":  func(i, n int) (int, bool) { return 1 + i/(n-1), false },
	"touching":       func(i, n int) (int, bool) { return 2*n + 2, i%2 == 0 },
}

func listWithHoles(pattern string, n int) *freeList {
	l := newFreeList(0)
	for i := range n {
		size, warm := holePatterns[pattern](i, n)
		l.put(span{i * (2*n + 2), size, warm})
	}
	return &l
}

func (l *freeList) visits() int {
	return l.all.byOffset.visits + l.warm.byOffset.visits + l.warm.bySize.visits
}

// takeAndPutBack does each thing that a store asks of its list, and leaves the list as it was.
func (l *freeList) takeAndPutBack(size int) {
	parts, _ := l.take(size)
	for _, p := range parts {
		l.put(p)
	}
	if l.warm.byOffset.root != nil {
		l.put(l.takeLastWarm(size))
	}
	l.take(l.largest() + 1)
}

func TestFreeListWorkIsLogarithmicInTheHoles(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	for pattern := range holePatterns {
		for _, n := range []int{1 << 7, 1 << 14} {
			l, depth := listWithHoles(pattern, n), bits.Len(uint(n))
			assert.LessOrEqual(t, l.visits(), 10*depth*n, "putting in %d holes: %s", n, pattern)
			for size := 1; size < 3*n; size += 1 + size/4 {
				before := l.visits()
				l.takeAndPutBack(size)
				assert.LessOrEqual(t, l.visits()-before, 100*depth, "size %d among %d holes: %s", size, n, pattern)
			}
		}
	}
}

func BenchmarkFreeList(b *testing.B) {
	for _, pattern := range []string{"warm", "falling", "touching"} {
		for _, n := range []int{2, 200, 20_000} {
			b.Run(fmt.Sprintf("%s/holes=%d", pattern, n), func(b *testing.B) {
				l := listWithHoles(pattern, n)
				before := l.visits()
				for b.Loop() {
					l.takeAndPutBack(1)
				}
				b.ReportMetric(float64(l.visits()-before)/float64(b.N), "visits/op")
			})
		}
	}
}
