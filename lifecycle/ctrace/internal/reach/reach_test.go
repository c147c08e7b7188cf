//go:build linux

package reach

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/mmap"
)

var aNumber uintptr

func TestTheLinkerStillSaysWhereGosGlobalsAre(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	for _, variable := range []unsafe.Pointer{unsafe.Pointer(&aNumber), unsafe.Pointer(&runtime.MemProfileRate)} {
		assert.True(t, slices.ContainsFunc(goGlobals(), func(s Span) bool { return s.Start <= uintptr(variable) && uintptr(variable) < s.End }))
	}
}

// The model is the transitive closure of a random graph.
func TestSearchAgreesWithAModel(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	const n, words = 24, 4
	memory := testenv.Must(mmap.Anonymous(lifecycle.NewTestScope(t), n*words*int64(wordSize))).Bytes()
	heap := unsafe.Slice((*uintptr)(unsafe.Pointer(&memory[0])), n*words)
	address := func(i int) uintptr { return uintptr(unsafe.Pointer(&heap[i*words])) }
	index := func(b *Block) int { return int((b.Start - address(0)) / (words * wordSize)) }
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var leads [n][n]bool
		clear(heap)
		for _, slot := range random.Perm(n * words)[:random.IntN(40)] {
			to := random.IntN(n)
			heap[slot], leads[slot/words][to] = address(to)+uintptr(random.IntN(words)), true
		}
		for via := range n {
			leads[via][via] = true
			for from := range n {
				for to := range n {
					leads[from][to] = leads[from][to] || leads[from][via] && leads[via][to]
				}
			}
		}
		ages := random.Perm(n)
		s := testenv.Must(New(func(to []Block) int {
			for i := range min(n, len(to)) {
				to[i] = Block{Start: address(i), Size: words * wordSize, Serial: uint64(ages[i])}
			}
			return n
		}))
		s.Excuse(func(b *Block) bool { return index(b) == 0 })
		var lost [n]bool
		for b, root := range s.Lost() {
			lost[index(b)] = true
			require.True(t, leads[index(root)][index(b)], "seed %d: a root leads to its blocks", seed)
			for other := range n {
				require.False(t, !leads[0][other] && leads[other][index(root)] && !leads[index(root)][other] && !inRing(&leads, index(root)),
					"seed %d: nothing lost leads to a root", seed)
			}
		}
		s.Close()
		for i := range n {
			require.Equal(t, !leads[0][i], lost[i], "seed %d", seed)
		}
	}
}

func inRing(leads *[24][24]bool, i int) bool {
	for other := range leads {
		if other != i && leads[i][other] && leads[other][i] {
			return true
		}
	}
	return false
}
