//go:build linux && !asan && !msan

// The calls that make mappings, and the list of live ones.

#include "internal.h"

#if CT_WORKS

#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ct_mapping *mappings; // in no order; none overlap
static size_t used, room;
static uint64_t serial;

static void append(ct_mapping m) {
  if (ct_grow((void **)&mappings, &room, used + 1, sizeof m)) {
    mappings[used++] = m;
  }
}

// replace makes m the only record of its range, or leaves none if m has no site. It reports whether
// what was there was private and anonymous. With fixed set, m is new memory only if that was.
static int replace(ct_mapping m, int fixed) {
  int was_private = 0;
  pthread_mutex_lock(&lock);
  for (size_t i = used; i-- > 0;) {
    ct_mapping before = mappings[i], after = before;
    if (before.end <= m.start || before.start >= m.end) {
      continue;
    }
    was_private = before.private_anonymous;
    mappings[i] = mappings[--used];
    before.end = m.start;
    after.start = m.end;
    if (before.start < before.end) {
      append(before);
    }
    if (after.start < after.end) {
      append(after);
    }
  }
  if (m.site != NULL && LOAD(ct_objects_on)) {
    m.private_anonymous &= was_private || !fixed;
    m.serial = ++serial;
    append(m);
  }
  pthread_mutex_unlock(&lock);
  return was_private;
}

static ct_mapping range(const void *p, size_t size, int private_anonymous, ct_site *site) {
  uintptr_t page = (uintptr_t)getpagesize() - 1;
  return (ct_mapping){(uintptr_t)p, ((uintptr_t)p + size + page) & ~page, 0, private_anonymous,
                      site};
}

size_t ct_copy_mappings(ct_mapping *to, size_t capacity) {
  ct_inside = 1;
  pthread_mutex_lock(&lock);
  // Go unmaps without calling libc. This fails for a range that is not mapped.
  for (size_t i = used; i-- > 0;) {
    if (msync((void *)mappings[i].start, mappings[i].end - mappings[i].start, MS_ASYNC) != 0) {
      mappings[i] = mappings[--used];
    }
  }
  size_t n = used;
  if (n != 0 && n <= capacity) {
    memcpy(to, mappings, n * sizeof *to);
  }
  pthread_mutex_unlock(&lock);
  ct_inside = 0;
  return n;
}

uint64_t ct_mapping_serial(void) { return LOAD(serial); }

void ct_forget_mappings(void) {
  pthread_mutex_lock(&lock);
  used = 0;
  pthread_mutex_unlock(&lock);
}

// In a program with cgo, the Go runtime maps its heap through this short function.
extern char x_cgo_mmap[] __attribute__((weak));

static void *mapped(void *p, size_t size, int flags, const char *call, void *caller) {
  enum { SHORT_FUNCTION = 128 };
  int private_anonymous = (flags & MAP_ANONYMOUS) && !(flags & MAP_SHARED);
  if (p != MAP_FAILED && (uintptr_t)caller - (uintptr_t)x_cgo_mmap > SHORT_FUNCTION) {
    TRACE(ct_objects_on, replace(range(p, size, private_anonymous, ct_site_here(call, caller)),
                                 flags & MAP_FIXED));
  }
  return p;
}

HOOK void *mmap(void *at, size_t size, int access, int flags, int fd, off_t offset) {
  return mapped(NEXT(mmap)(at, size, access, flags, fd, offset), size, flags, __func__, CALLER);
}

HOOK void *mmap64(void *at, size_t size, int access, int flags, int fd, off64_t offset) {
  return mapped(NEXT(mmap64)(at, size, access, flags, fd, offset), size, flags, "mmap", CALLER);
}

// The record goes first: once the range is free, another thread may be given it.
HOOK int munmap(void *p, size_t size) {
  TRACE(ct_objects_on, replace(range(p, size, 0, NULL), 0));
  return NEXT(munmap)(p, size);
}

HOOK void *mremap(void *old, size_t old_size, size_t size, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  void *to = flags & ~MREMAP_MAYMOVE ? va_arg(rest, void *) : NULL;
  va_end(rest);
  int kind = 0;
  TRACE(ct_objects_on, kind = replace(range(old, old_size, 0, NULL), 0) ? MAP_ANONYMOUS : 0);
  void *p = NEXT(mremap)(old, old_size, size, flags, to);
  mapped(p != MAP_FAILED ? p : old, p != MAP_FAILED ? size : old_size, kind, __func__, CALLER);
  return p;
}

// Its first page is enough to name the caller, and shmdt needs no hook: what /proc does not
// list is never asked about.
HOOK void *shmat(int id, const void *at, int flags) {
  return mapped(NEXT(shmat)(id, at, flags), 1, MAP_SHARED, __func__, CALLER);
}

#endif
