package main

import "math/bits"

// A generator gives the numbers of NumPy's default_rng, so that a seed begins the same
// episode here as in Gymnasium. An environment with no twin to match can use math/rand/v2.
type generator struct{ state, increment uint128 }

type uint128 struct{ high, low uint64 }

func (a uint128) plus(b uint128) uint128 {
	low, carry := bits.Add64(a.low, b.low, 0)
	return uint128{a.high + b.high + carry, low}
}

func (a uint128) times(b uint128) uint128 {
	high, low := bits.Mul64(a.low, b.low)
	return uint128{high + a.high*b.low + a.low*b.high, low}
}

// newGenerator seeds O'Neill's PCG64.
func newGenerator(seed uint64) generator {
	w := spread(seed)
	g := generator{increment: uint128{w[2]<<1 | w[3]>>63, w[3]<<1 | 1}}
	g.state = g.increment.plus(uint128{w[0], w[1]})
	g.advance()
	return g
}

func (g *generator) advance() {
	g.state = g.state.times(uint128{0x2360ed051fc65da4, 0x4385df649fccf645}).plus(g.increment)
}

// float64 is uniform from 0 up to 1.
func (g *generator) float64() float64 {
	g.advance()
	word := bits.RotateLeft64(g.state.high^g.state.low, -int(g.state.high>>58))
	return float64(word>>11) / (1 << 53)
}

// spread hashes a seed into four words, as NumPy's SeedSequence does.
func spread(seed uint64) (words [4]uint64) {
	key, multiplier := uint32(0x43b0d7e5), uint32(0x931e8875)
	hash := func(x uint32) uint32 {
		x ^= key
		key *= multiplier
		x *= key
		return x ^ x>>16
	}
	pool := [4]uint32{hash(uint32(seed)), hash(uint32(seed >> 32)), hash(0), hash(0)}
	for from := range pool {
		for to := range pool {
			if from != to {
				x := 0xca01f9dd*pool[to] - 0x4973f715*hash(pool[from])
				pool[to] = x ^ x>>16
			}
		}
	}
	key, multiplier = 0x8b51f9dd, 0x58f38ded
	for i := range 8 {
		words[i/2] |= uint64(hash(pool[i%4])) << (i % 2 * 32)
	}
	return words
}
