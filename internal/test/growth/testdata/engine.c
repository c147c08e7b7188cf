// A library that grows in several ways, and in some ways only seems to.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *volatile last;

int lose(int size) { return last = malloc(size), last = NULL, 0; }

int lose_stream(int unused) { return fileno(fopen("/dev/null", "r")); }

static void *part(int size) { return malloc(size); }

static void **new_object(void) {
  void **object = calloc(6, sizeof *object);
  object[1] = part(100), object[2] = part(200), object[3] = part(300), object[4] = part(400);
  return object;
}

int lose_object(int unused) { return last = new_object(), last = NULL, 0; }

int list_object(int unused) {
  static void **list;
  void **object = new_object();
  object[0] = list, list = object;
  return 0;
}

static void *cache[4000];
static int slot;

int evict(int unused) { return slot = (slot + 1) % 4000, free(cache[slot]), 0; }

int insert(int size) { return cache[slot] = malloc(size), 0; }

int keep(int size) {
  static void **list;
  void **link = malloc(size);
  *link = list, list = link;
  return 0;
}

// record adds to an array that doubles, and frees it if size is zero.
int record(int size) {
  static char *history;
  static size_t used, room;
  if (size == 0) {
    free(history), history = NULL, used = room = 0;
  } else if ((used += size) > room) {
    history = realloc(history, room = 2 * used);
  }
  return 0;
}

static void *slots[2000];

int take(int i) { return slots[i] = malloc(1000), 0; }

int give_back(int i) { return free(slots[i]), slots[i] = NULL, 0; }

// hoard takes memory in a way that no hook sees.
int hoard(int size) {
  memset(sbrk(size), 1, size);
  return 0;
}

// reopen replaces the oldest of 200 streams. With zero it closes them all.
int reopen(int times) {
  static FILE *streams[200];
  static int oldest;
  for (int i = 0; i < (times != 0 ? times : 200); i++, oldest = (oldest + 1) % 200) {
    if (streams[oldest] != NULL) {
      fclose(streams[oldest]);
    }
    streams[oldest] = times != 0 ? fopen("/dev/null", "r") : NULL;
  }
  return 0;
}
