//go:build linux && !asan && !msan && !tenure_posix

// Programs keep pointers to blocks that they have freed. glibc gives the latest such address to the
// next caller, and a leak there would look reachable. So freed blocks first wait their turn here.

#include "blocks.h"

#if CT_WORKS

// At most 16 MiB waits, and usually a small part of that.
enum { SLOTS = 1 << 10, LARGEST = 16 << 10 };

// The addresses are inverted, as in the table of blocks.
static uintptr_t slots[SLOTS];
static unsigned turn;

// A pointer may dangle for good, and a turn soon comes. So the first blocks that each check frees are
// never reused, which covers the whole of most tests. A busy one goes on in memory that is warm.
enum { RETIRED_BY_ONE = 2 << 20, RETIRED_BY_ALL = 48 << 20, CHUNK_OVERHEAD = 24 };
static size_t retired, may_retire;

void ct_renew_quarantine(void) {
  size_t most = LOAD(retired) + RETIRED_BY_ONE;
  STORE(may_retire, most < RETIRED_BY_ALL ? most : RETIRED_BY_ALL);
}

size_t ct_retired_bytes(void) { return LOAD(retired); }

void *ct_quarantine(void *p, size_t size) {
  if (size > LARGEST) {
    return p;
  }
  // A walk of the heap knows the chunk by this mark, and passes over what it holds. Every chunk has
  // room for it, and glibc's own free writes there too.
  uintptr_t *mark = (uintptr_t *)p + 1;
  *mark = ~(uintptr_t)mark;
  if (LOAD(retired) < LOAD(may_retire)) {
    ADD(retired, size + CHUNK_OVERHEAD);
    return NULL;
  }
  uintptr_t oldest =
      __atomic_exchange_n(&slots[ADD(turn, 1) % SLOTS], ~(uintptr_t)p, __ATOMIC_ACQ_REL);
  if (oldest == 0) {
    return NULL;
  }
  ((uintptr_t *)~oldest)[1] = 0; // The next tenant must not bear it.
  return (void *)~oldest;
}

#endif
