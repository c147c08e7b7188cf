//go:build linux && !asan && !msan && !tenure_posix

// Choosing the blocks of the heap profile.
//
// The gaps between samples are drawn from an exponential distribution. That has no memory, so a
// block's chance depends on its size alone, whatever the pattern of the calls before it. For the same
// reason a gap can be drawn anew at any time, as on a new thread or at a new rate, without bias.

#include "sampling.h"

#if CT_WORKS

#include <math.h>

THREAD_LOCAL ct_countdown ct_gap;
static uint64_t seeds;

// This is the SplitMix64 generator.
static uint64_t next_random(uint64_t *state) {
  uint64_t n = *state += 0x9e3779b97f4a7c15;
  n = (n ^ n >> 30) * 0xbf58476d1ce4e5b9;
  n = (n ^ n >> 27) * 0x94d049bb133111eb;
  return n ^ n >> 31;
}

double ct_uniform(void) {
  if (ct_gap.random == 0) {
    uint64_t seed = ADD(seeds, 1);
    ct_gap.random = next_random(&seed);
  }
  return ((double)(next_random(&ct_gap.random) >> 12) + 0.5) / (double)(1ULL << 52);
}

static void draw_gap(size_t rate) {
  ct_gap.mode = rate * CT_RATE_UNIT;
  ct_gap.left = rate == 1 ? 0 : (uint64_t)(-log(ct_uniform()) * (double)rate);
}

static double chance_of(size_t size, size_t rate) {
  return rate == 1 ? 1 : -expm1(-((double)size + 1) / (double)rate);
}

void ct_sample(const void *p, size_t size, const char *call, void *caller) {
  size_t rate = LOAD(ct_heap_mode) / CT_RATE_UNIT;
  if (rate == 0) {
    return;
  }
  if (ct_gap.mode != rate * CT_RATE_UNIT) {
    draw_gap(rate);
  }
  if (size < ct_gap.left) {
    ct_gap.left -= (uint64_t)size + 1;
    return;
  }
  draw_gap(rate);
  if (p != NULL) {
    TRACE(ct_usable,
          ct_add_sample(p, size, 1 / chance_of(size, rate), ct_sampled_site_here(call, caller)));
  }
}

void ct_set_sample_rate(size_t rate, uint64_t seed) {
  STORE(seeds, seed);
  ct_set_heap_mode(~(size_t)CT_CHECKING, rate * CT_RATE_UNIT);
  if (rate == 0) { // Frees are no longer seen, so the samples would go stale.
    ct_forget_samples();
  }
}

#endif
