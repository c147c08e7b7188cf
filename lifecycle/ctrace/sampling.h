#ifndef TENURE_CTRACE_SAMPLING_H
#define TENURE_CTRACE_SAMPLING_H

#include "internal.h"

#pragma GCC visibility push(hidden)

// A thread counts down the bytes to its next sample. A block counts as one more than its size, so
// that an empty one has a chance too.
typedef struct {
  size_t mode; // is the ct_heap_mode that left was drawn for, and never has CT_CHECKING
  uint64_t left, random;
} ct_countdown;

extern THREAD_LOCAL ct_countdown ct_gap;

// ct_passes_over reports whether neither a check nor the profile has a use for a new block. If one
// may, the caller must go on to ct_sample.
static inline int ct_passes_over(size_t size) {
  size_t mode = LOAD(ct_heap_mode);
  if (__builtin_expect(mode == 0, 1)) {
    return 1;
  }
  if (__builtin_expect(mode != ct_gap.mode || size >= ct_gap.left, 0)) {
    return 0;
  }
  ct_gap.left -= (uint64_t)size + 1;
  return 1;
}

// ct_sample records a new block if its turn has come. With p NULL it only uses up that turn.
void ct_sample(const void *p, size_t size, const char *call, void *caller);
// ct_uniform returns a random number above zero and below one.
double ct_uniform(void);

// A ct_sample_record is a live block that has been chosen. Records and tallies go by their indices.
typedef struct {
  uintptr_t start; // is zero in a record that is not in use
  size_t size;
  double weight; // is how many such blocks it stands for
  uint32_t era;  // tells whether the profile has been stopped since it was made
  uint16_t tally, next;
} ct_sample_record;

enum { CT_SAMPLE_SLOTS = 1 << 16, CT_TALLIES = 1 << 15 };

// These are all of the profile's tables. They take 4 MiB, of which only what is used is resident.
extern struct ct_sample_tables {
  uint16_t buckets[CT_SAMPLE_SLOTS];
  ct_sample_record records[CT_SAMPLE_SLOTS]; // The first stands for none.
  ct_tally tallies[CT_TALLIES];              // The first is for the sites that have no room.
} ct_samples;

// Neighbouring blocks have neighbouring buckets, so that few lines of the table are in use at once.
static inline uint16_t *ct_bucket_of(uintptr_t start) {
  return &ct_samples.buckets[(uint16_t)(start >> 6 ^ start >> 22)];
}

// ct_may_be_sampled is all that most frees cost the profile.
static inline int ct_may_be_sampled(const void *p) {
  return LOAD(*ct_bucket_of((uintptr_t)p)) != 0;
}

// ct_add_sample counts a new block, which stands for weight of its like. The site may be NULL.
void ct_add_sample(const void *p, size_t size, double weight, ct_site *site);
// ct_take_sample removes the record of a block that is about to be freed, and returns it.
ct_sample_record ct_take_sample(const void *p);
// ct_restore_sample undoes that, for a block that has not been freed after all.
void ct_restore_sample(ct_sample_record record);
void ct_forget_samples(void);

#pragma GCC visibility pop

#endif
