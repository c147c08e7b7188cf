// Patterns of allocation whose totals are known, for the heap profile.

#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST = 1 << 20, SIZE = 1000 };
static void *kept[MOST];
static int used;

static void keep(void *p) { kept[__atomic_fetch_add(&used, 1, __ATOMIC_RELAXED)] = p; }

int free_all(int unused) {
  while (used > 0) {
    free(kept[--used]);
    kept[used] = NULL;
  }
  return 0;
}

#define PATTERN(name, ...)                                                                         \
  int name(int n) {                                                                                \
    for (int i = 0; i < n; i++) {                                                                  \
      __VA_ARGS__;                                                                                 \
    }                                                                                              \
    return 0;                                                                                      \
  }

// Each of these leaves n blocks of SIZE bytes.
PATTERN(by_malloc, keep(malloc(SIZE)))
PATTERN(by_calloc, keep(calloc(10, SIZE / 10)))
PATTERN(by_realloc, keep(realloc(realloc(malloc(SIZE / 2), 3 * SIZE), SIZE)))
PATTERN(by_reallocarray, keep(reallocarray(malloc(SIZE), 10, SIZE / 10)))
PATTERN(by_failed_realloc, void *p = malloc(SIZE); keep(realloc(p, SIZE_MAX - SIZE) ?: p))
PATTERN(by_aligned_alloc, keep(aligned_alloc(8, SIZE)))
PATTERN(by_memalign, keep(memalign(64, SIZE)))
PATTERN(by_posix_memalign, void *p; posix_memalign(&p, 64, SIZE); keep(p))

PATTERN(churn, free(malloc(SIZE)); realloc(malloc(SIZE), 0))
PATTERN(small, keep(malloc(24)))
PATTERN(empty, keep(malloc(0)))
PATTERN(large, keep(malloc(8 << 20)))
PATTERN(lose, malloc(SIZE))

// A round takes exactly 4 KiB, so even gaps would always fall on the same block.
static void *short_beat(void) { return malloc(511); }
static void *long_beat(void) { return malloc(3583); }
PATTERN(periodic, keep(short_beat()); keep(long_beat()))

// Each thread allocates less than a gap, and its blocks are freed by another.
static void *brief_thread(void *unused) {
  keep(malloc(SIZE));
  return NULL;
}
PATTERN(in_brief_threads, pthread_t t; pthread_create(&t, NULL, brief_thread, NULL);
        pthread_join(t, NULL))

// The bits of path choose one of many distinct stacks.
static void descend(int path, int depth) {
  if (depth == 0) {
    keep(malloc(8));
  } else if (path & 1) {
    descend(path >> 1, depth - 1);
  } else {
    descend(path >> 1, depth - 1);
  }
}
PATTERN(from_many_stacks, descend(i, 20))

int in_forked_child(int n) {
  int status = -1;
  pid_t child = fork();
  if (child == 0) {
    _exit(churn(n) + free_all(0));
  }
  waitpid(child, &status, 0);
  return status;
}
