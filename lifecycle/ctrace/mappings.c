//go:build linux && !asan && !msan && !tenure_posix

// The calls that make mappings, and the list of live ones.

#include "internal.h"

#if CT_WORKS

#include <stdarg.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

// The mappings form a treap, in order of address. None overlap.
typedef struct node {
  struct node *left, *right;
  ct_mapping mapping;
} node;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static node *made_by_c, *made_by_go, *spare;

static uint64_t priority(const node *n) {
  uint64_t h = (uintptr_t)n * 0x9e3779b97f4a7c15;
  return (h ^ h >> 29) * 0xbf58476d1ce4e5b9;
}

// join makes one tree of two, all of the first being lower.
static node *join(node *low, node *high) {
  if (low == NULL || high == NULL) {
    return low != NULL ? low : high;
  }
  if (priority(low) > priority(high)) {
    low->right = join(low->right, high);
    return low;
  }
  high->left = join(low, high->left);
  return high;
}

static node *new_node(ct_mapping m) {
  node *n = spare != NULL ? spare : ct_keep(sizeof *n);
  if (n != NULL) {
    spare = n->right;
    *n = (node){.mapping = m};
  }
  return n;
}

// split divides a tree at an address, and a mapping that lies across it too.
static void split(node *n, uintptr_t at, node **low, node **high) {
  if (n == NULL) {
    *low = *high = NULL;
  } else if (n->mapping.start >= at) {
    *high = n;
    split(n->left, at, low, &n->left);
  } else if (n->mapping.end <= at) {
    *low = n;
    split(n->right, at, &n->right, high);
  } else {
    ct_mapping rest = n->mapping;
    rest.start = n->mapping.end = at;
    *high = join(new_node(rest), n->right);
    *low = n;
    n->right = NULL;
  }
}

static uint64_t older(uint64_t a, uint64_t b) { return a != 0 && (b == 0 || a < b) ? a : b; }

// discard frees a tree, and returns the serial of its oldest private anonymous mapping, or zero.
static uint64_t discard(node *n) {
  if (n == NULL) {
    return 0;
  }
  uint64_t oldest = older(discard(n->left), discard(n->right));
  n->right = spare;
  spare = n;
  return older(oldest, n->mapping.private_anonymous ? n->mapping.serial : 0);
}

// replace makes m the only record of its range, or leaves none unless keep is set. It returns what
// discard says of the records that were there. With fixed set, m is as old as they were.
static uint64_t replace(node **tree, ct_mapping m, int keep, int fixed) {
  node *low, *old, *high;
  pthread_mutex_lock(&lock);
  split(*tree, m.start, &low, &high);
  split(high, m.end, &old, &high);
  uint64_t oldest = discard(old);
  if (fixed) {
    m.serial = oldest;
    m.private_anonymous &= oldest != 0;
  }
  if (keep && (tree == &made_by_go || LOAD(ct_objects_on))) {
    m.serial = m.serial != 0 ? m.serial : NEXT_SERIAL();
    low = join(low, new_node(m));
  }
  *tree = join(low, high);
  pthread_mutex_unlock(&lock);
  return oldest;
}

static ct_mapping range(const void *p, size_t size, int private_anonymous, ct_site *site) {
  uintptr_t page = (uintptr_t)getpagesize() - 1;
  return (ct_mapping){(uintptr_t)p, ((uintptr_t)p + size + page) & ~page, 0, private_anonymous,
                      site};
}

static size_t copy(const node *n, ct_mapping *to, size_t room, size_t used) {
  if (n == NULL) {
    return used;
  }
  used = copy(n->left, to, room, used);
  // Go code unmaps without calling libc. This fails for a range that is not mapped.
  const ct_mapping *m = &n->mapping;
  if ((m->site == NULL || msync((void *)m->start, m->end - m->start, MS_ASYNC) == 0) &&
      used++ < room) {
    to[used - 1] = *m;
  }
  return copy(n->right, to, room, used);
}

size_t ct_copy_mappings(ct_mapping *to, size_t room, int gos) {
  ct_inside = 1;
  pthread_mutex_lock(&lock);
  size_t n = copy(gos ? made_by_go : made_by_c, to, room, 0);
  pthread_mutex_unlock(&lock);
  ct_inside = 0;
  return n;
}

void ct_forget_mappings(void) {
  pthread_mutex_lock(&lock);
  discard(made_by_c);
  made_by_c = NULL;
  pthread_mutex_unlock(&lock);
}

// In a program with cgo, the Go runtime maps and unmaps its memory through these. That is always
// recorded, because a search for pointers must keep out of Go's garbage.
extern char x_cgo_mmap[] __attribute__((weak)), x_cgo_munmap[] __attribute__((weak));

static void *mapped(void *p, size_t size, int flags, const char *call, void *caller) {
  int private_anonymous = (flags & MAP_ANONYMOUS) && !(flags & MAP_SHARED);
  if (p == MAP_FAILED) {
    return p;
  }
  if (CALLED_BY(caller, x_cgo_mmap)) {
    TRACE(ct_usable, replace(&made_by_go, range(p, size, 0, NULL), 1, 0));
  } else if (!private_anonymous || !ct_foreign_heap) { // Otherwise it is probably that heap.
    TRACE(ct_objects_on, ct_site *site = ct_site_here(call, caller);
          replace(&made_by_c, range(p, size, private_anonymous, site), site != NULL,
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
  if (CALLED_BY(CALLER, x_cgo_munmap)) {
    TRACE(ct_usable, replace(&made_by_go, range(p, size, 0, NULL), 0, 0));
  } else {
    TRACE(ct_objects_on, replace(&made_by_c, range(p, size, 0, NULL), 0, 0));
  }
  return NEXT(munmap)(p, size);
}

HOOK void *mremap(void *old, size_t old_size, size_t size, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  void *to = flags & ~MREMAP_MAYMOVE ? va_arg(rest, void *) : NULL;
  va_end(rest);
  uint64_t serial = 0; // It stays as old as it was.
  TRACE(ct_objects_on, serial = replace(&made_by_c, range(old, old_size, 0, NULL), 0, 0));
  void *p = NEXT(mremap)(old, old_size, size, flags, to);
  ct_mapping m =
      p != MAP_FAILED ? range(p, size, serial != 0, NULL) : range(old, old_size, serial != 0, NULL);
  m.serial = serial;
  TRACE(ct_objects_on, m.site = ct_site_here(__func__, CALLER),
        replace(&made_by_c, m, m.site != NULL, 0));
  return p;
}

// Its first page is enough to name the caller, and shmdt needs no hook: what /proc does not
// list is never asked about.
HOOK void *shmat(int id, const void *at, int flags) {
  return mapped(NEXT(shmat)(id, at, flags), 1, MAP_SHARED, __func__, CALLER);
}

#endif
