// A shared library that uses the C heap, as a simulator's would.

#include <stdlib.h>

static void *volatile kept;

int malloc_and_free(int times) {
  for (int i = 0; i < times; i++) {
    kept = malloc(64);
    free(kept);
  }
  return 0;
}

#define TWICE(statement)                                                                           \
  statement;                                                                                       \
  statement

// keep_blocks allocates from ten call sites, and frees nothing.
int keep_blocks(int count) {
  for (int i = 0; i < count / 10; i++) {
    TWICE(TWICE(TWICE(kept = malloc(16))));
    TWICE(kept = malloc(16));
  }
  return 0;
}
