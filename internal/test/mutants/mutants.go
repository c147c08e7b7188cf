// Package mutants gives a fuzz target a quick run that is the same every time, as part of a plain go test.
package mutants

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// Add adds each seed to the corpus of f, with some hundred damaged copies of it.
func Add(f *testing.F, seeds ...[]byte) {
	const copies = 200
	random := rand.New(rand.NewPCG(1, 2))
	for _, seed := range seeds {
		f.Add(seed)
		for range copies {
			mutant := slices.Clone(seed)
			for range 1 + random.IntN(3) {
				mutant = damage(mutant, random)
			}
			f.Add(mutant)
		}
	}
}

func damage(b []byte, random *rand.Rand) []byte {
	if len(b) == 0 {
		return append(b, byte(random.Uint32()))
	}
	from := random.IntN(len(b))
	to := from + 1 + random.IntN(min(len(b)-from, 8))
	switch random.IntN(6) {
	case 0:
		return b[:from]
	case 1:
		return slices.Delete(b, from, to)
	case 2:
		return slices.Insert(b, random.IntN(len(b)), slices.Clone(b[from:to])...)
	case 3: // In a binary format this makes a length huge or negative.
		return slices.Replace(b, from, to, slices.Repeat([]byte{0xff}, to-from)...)
	case 4: // This is more likely than any other byte to mean something in the format.
		b[from] = b[random.IntN(len(b))]
	default:
		b[from] ^= 1 << random.IntN(8)
	}
	return b
}
