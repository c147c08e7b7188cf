//go:build linux

#include "strictlib.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_OBJECTS = 1 << 16 };

static struct {
  int live, parent, children;
  pthread_t thread;
} objects[MAX_OBJECTS];
static int created, alive;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void insist(int ok, const char *complaint) {
  if (!ok) {
    fprintf(stderr, "strictlib: %s\n", complaint);
    abort();
  }
}

static void check(int object) {
  insist(objects[object].live, "use after free");
  insist(pthread_equal(objects[object].thread, pthread_self()), "wrong thread");
}

int strict_create(int parent) {
  pthread_mutex_lock(&lock);
  int object = ++created;
  insist(object < MAX_OBJECTS, "too many objects");
  if (parent != 0) {
    check(parent);
    objects[parent].children++;
  }
  objects[object].live = 1;
  objects[object].parent = parent;
  objects[object].thread = pthread_self();
  alive++;
  pthread_mutex_unlock(&lock);
  return object;
}

void strict_destroy(int object) {
  pthread_mutex_lock(&lock);
  check(object);
  insist(objects[object].children == 0, "freed before its buffers");
  objects[object].live = 0;
  objects[objects[object].parent].children--;
  alive--;
  pthread_mutex_unlock(&lock);
}

int strict_live(void) {
  pthread_mutex_lock(&lock);
  int n = alive;
  pthread_mutex_unlock(&lock);
  return n;
}
