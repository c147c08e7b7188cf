//go:build linux && !asan && !msan && !tenure_posix

// The live samples of the heap profile, and the totals of their sites, in tables of a fixed size.

#include "sampling.h"

#if CT_WORKS

#include <string.h>

struct ct_sample_tables ct_samples;
static ct_sample_record *const records = ct_samples.records;
static ct_tally *const tallies = ct_samples.tallies;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
// This is odd while the mutex is held, so that a reader without it can tell that it may be wrong.
static unsigned version;
// This keeps a signal handler that frees from waiting for its own thread. ct_inside would not do,
// since glibc frees older blocks within pthread_create.
static THREAD_LOCAL int holding;

static struct {
  size_t live, last_record, last_tally;
  uint16_t spare;     // begins the list of the records that have been used and are free
  double least_bytes; // is the least that a record may stand for, once the table has been full
} table;
static uint32_t era;

static void lock(void) {
  holding = 1;
  pthread_mutex_lock(&mutex);
  STORE(version, version + 1);
  __atomic_thread_fence(__ATOMIC_RELEASE);
}

static void unlock(void) {
  __atomic_store_n(&version, version + 1, __ATOMIC_RELEASE);
  pthread_mutex_unlock(&mutex);
  holding = 0;
}

// is_surely_absent writes nothing, so the frees that merely share a bucket with a sample do not
// slow each other.
static int is_surely_absent(uintptr_t start) {
  unsigned before = __atomic_load_n(&version, __ATOMIC_ACQUIRE);
  uint16_t i = LOAD(*ct_bucket_of(start));
  while (i != 0 && LOAD(records[i].start) != start && LOAD(version) == before && before % 2 == 0) {
    i = LOAD(records[i].next);
  }
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
  return i == 0 && before % 2 == 0 && LOAD(version) == before;
}

// The lock is held from here to tally_of.

static void count(const ct_sample_record *r, int sign) {
  ct_tally *t = &tallies[r->tally];
  table.live += sign;
  t->samples += sign;
  // Rounding must leave nothing behind at a site that holds nothing.
  t->live_blocks = t->samples != 0 ? t->live_blocks + sign * r->weight : 0;
  t->live_bytes = t->samples != 0 ? t->live_bytes + sign * r->weight * (double)r->size : 0;
}

static ct_sample_record take(uintptr_t start) {
  uint16_t *link = ct_bucket_of(start);
  while (*link != 0 && records[*link].start != start) {
    link = &records[*link].next;
  }
  uint16_t i = *link;
  ct_sample_record taken = records[i];
  if (i != 0) {
    count(&taken, -1);
    STORE(*link, taken.next);
    STORE(records[i].start, 0);
    STORE(records[i].next, table.spare);
    table.spare = i;
  }
  return taken;
}

// survives gives a record that stands for too little a chance in proportion, and makes up for that
// in its weight. So the estimates stay unbiased, and large blocks stay exact.
static int survives(ct_sample_record *r) {
  double chance = r->weight * ((double)r->size + 1) / table.least_bytes;
  if (chance >= 1) {
    return 1;
  }
  r->weight /= chance;
  return ct_uniform() < chance;
}

static void thin_out(void) {
  while (table.live > CT_SAMPLE_SLOTS / 4 * 3) {
    table.least_bytes = 2 * table.least_bytes + 64;
    for (size_t i = 1; i <= table.last_record; i++) {
      ct_sample_record r = records[i];
      if (r.start != 0 && survives(&r)) {
        count(&records[i], -1);
        records[i].weight = r.weight;
        count(&records[i], 1);
      } else if (r.start != 0) {
        take(r.start);
      }
    }
  }
}

static void insert(ct_sample_record r) {
  take(r.start); // A block there may have been freed past the hooks.
  if (table.live == CT_SAMPLE_SLOTS - 1) {
    thin_out();
  } else if (table.live < CT_SAMPLE_SLOTS / 8) {
    table.least_bytes = 0;
  }
  if (table.least_bytes != 0 && !survives(&r)) {
    return;
  }
  uint16_t i = table.spare != 0 ? table.spare : ++table.last_record;
  table.spare = records[i].next;
  uint16_t *bucket = ct_bucket_of(r.start);
  r.next = *bucket;
  records[i] = r;
  count(&r, 1);
  STORE(*bucket, i);
}

static uint16_t tally_of(ct_site *site) {
  if (site == NULL) {
    return 0;
  }
  if (tallies[site->tally].site != site) {
    if (table.last_tally == CT_TALLIES - 1) {
      return 0;
    }
    site->tally = ++table.last_tally;
    tallies[site->tally].site = site;
  }
  return site->tally;
}

void ct_add_sample(const void *p, size_t size, double weight, ct_site *site) {
  if (holding) {
    return;
  }
  lock();
  if (LOAD(ct_heap_mode) >= CT_RATE_UNIT) {
    uint16_t tally = tally_of(site);
    tallies[tally].all_blocks += weight;
    tallies[tally].all_bytes += weight * (double)size;
    insert((ct_sample_record){(uintptr_t)p, size, weight, era, tally});
  }
  unlock();
}

ct_sample_record ct_take_sample(const void *p) {
  if (holding || is_surely_absent((uintptr_t)p)) {
    return (ct_sample_record){0};
  }
  lock();
  ct_sample_record taken = take((uintptr_t)p);
  unlock();
  return taken;
}

void ct_restore_sample(ct_sample_record record) {
  if (record.start != 0) {
    lock();
    if (record.era == era) {
      insert(record);
    }
    unlock();
  }
}

void ct_forget_samples(void) {
  lock();
  for (size_t i = 1; i <= table.last_record; i++) {
    STORE(*ct_bucket_of(records[i].start), 0);
  }
  memset(records, 0, (table.last_record + 1) * sizeof *records);
  memset(tallies, 0, (table.last_tally + 1) * sizeof *tallies);
  memset(&table, 0, sizeof table);
  era++;
  unlock();
}

size_t ct_copy_tallies(ct_tally *to, size_t room) {
  lock();
  size_t n = table.last_tally + 1;
  if (n <= room) {
    memcpy(to, tallies, n * sizeof *to);
  }
  unlock();
  return n;
}

uintptr_t ct_sample_tables(size_t *size) {
  *size = sizeof ct_samples;
  return (uintptr_t)&ct_samples;
}

#endif
