//go:build linux && !asan && !msan

// The malloc family, and the table of live blocks.

#include "internal.h"

#if CT_WORKS

#include <malloc.h>

typedef struct {
  void *address; // NULL in an empty slot
  size_t size;
  ct_site *site;
} block;

// Each shard is a hash table with linear probing. It is between three eighths and three quarters
// full as it grows, so a block costs 32 to 64 bytes.
enum { SHARD_BITS = 6, FIRST_SLOTS = 128 };
static struct shard {
  pthread_mutex_t lock; // glibc's initialiser is all zeros
  block *slots;
  size_t room, used;
} __attribute__((aligned(64))) shards[1 << SHARD_BITS];

static uint64_t hash(const void *address) {
  uint64_t h = (uintptr_t)address * 0x9e3779b97f4a7c15;
  return h ^ h >> 32;
}

static struct shard *lock_shard(const void *address) {
  struct shard *s = &shards[hash(address) >> (64 - SHARD_BITS)];
  pthread_mutex_lock(&s->lock);
  return s;
}

// slot returns where address is, or the empty slot where it would go.
static block *slot(const struct shard *s, const void *address) {
  size_t i = hash(address) & (s->room - 1);
  while (s->slots[i].address != NULL && s->slots[i].address != address) {
    i = (i + 1) & (s->room - 1);
  }
  return &s->slots[i];
}

static int make_room(struct shard *s) {
  if (4 * (s->used + 1) <= 3 * s->room) {
    return 1;
  }
  block *old = s->slots;
  size_t old_room = s->room, room = old_room != 0 ? 2 * old_room : FIRST_SLOTS;
  block *slots = ct_alloc(room * sizeof(block));
  if (slots == NULL) {
    return 0;
  }
  s->slots = slots;
  s->room = room;
  for (size_t i = 0; i < old_room; i++) {
    if (old[i].address != NULL) {
      *slot(s, old[i].address) = old[i];
    }
  }
  ct_release(old, old_room * sizeof(block));
  return 1;
}

static void count(const block *b, int sign) {
  ADD(b->site->blocks, sign);
  ADD(b->site->bytes, sign * (int64_t)b->size);
}

static void insert(block b) {
  if (b.site == NULL) {
    return;
  }
  struct shard *s = lock_shard(b.address);
  if (LOAD(ct_heap_on) && make_room(s)) {
    block *to = slot(s, b.address);
    if (to->address != NULL) { // it was freed past the hooks
      count(to, -1);
    } else {
      s->used++;
    }
    *to = b;
    count(to, 1);
  }
  pthread_mutex_unlock(&s->lock);
}

// How many blocks older than the check have been freed.
static int64_t older_freed;

int64_t ct_older_freed(void) { return LOAD(older_freed); }

static block take(const void *address) {
  block taken = {0};
  struct shard *s = lock_shard(address);
  block *found = s->room != 0 ? slot(s, address) : &taken;
  if (found->address != NULL) {
    taken = *found;
    count(&taken, -1);
    s->used--;
    // Close the gap, so that no later search stops short.
    size_t mask = s->room - 1, gap = found - s->slots;
    for (size_t i = (gap + 1) & mask; s->slots[i].address != NULL; i = (i + 1) & mask) {
      if (((i - hash(s->slots[i].address)) & mask) >= ((i - gap) & mask)) {
        s->slots[gap] = s->slots[i];
        gap = i;
      }
    }
    s->slots[gap].address = NULL;
  } else {
    ADD(older_freed, 1);
  }
  pthread_mutex_unlock(&s->lock);
  return taken;
}

void ct_forget_heap(void) {
  for (struct shard *s = shards; s < shards + (1 << SHARD_BITS); s++) {
    pthread_mutex_lock(&s->lock);
    for (size_t i = 0; i < s->room; i++) {
      if (s->slots[i].address != NULL) {
        count(&s->slots[i], -1);
      }
    }
    ct_release(s->slots, s->room * sizeof(block));
    s->slots = NULL;
    s->room = s->used = 0;
    pthread_mutex_unlock(&s->lock);
  }
}

static void *allocated(void *p, size_t size, const char *call, void *caller) {
  if (p != NULL) {
    TRACE(ct_heap_on, insert((block){p, size, ct_site_here(call, caller)}));
  }
  return p;
}

// malloc, calloc and free cannot use NEXT, because dlsym may call them. Until the lookup is done
// they go to glibc by its other names.
extern void *__libc_malloc(size_t);
extern void *__libc_calloc(size_t, size_t);
extern void __libc_free(void *);

static void *first_malloc(size_t size);
static void *first_calloc(size_t n, size_t size);
static void first_free(void *p);
static void *(*next_malloc)(size_t) = first_malloc;
static void *(*next_calloc)(size_t, size_t) = first_calloc;
static void (*next_free)(void *) = first_free;

// This first runs before the program has a second thread, since making one allocates.
static void look_up(void) {
  next_malloc = __libc_malloc, next_calloc = __libc_calloc, next_free = __libc_free;
  void *m = ct_next("malloc"), *c = ct_next("calloc"), *f = ct_next("free");
  next_malloc = m, next_calloc = c, next_free = f;
}

static void *first_malloc(size_t size) { return look_up(), next_malloc(size); }
static void *first_calloc(size_t n, size_t size) { return look_up(), next_calloc(n, size); }
static void first_free(void *p) { look_up(), next_free(p); }

// Out of line, so that an idle hook is one test and one jump.
static __attribute__((noinline)) void *traced_malloc(size_t size, void *caller) {
  return allocated(next_malloc(size), size, "malloc", caller);
}

// The record goes first: once the block is free, another thread may be given its address.
static __attribute__((noinline)) void traced_free(void *p) {
  if (p != NULL) {
    TRACE(ct_heap_on, take(p));
  }
  next_free(p);
}

static void *hooked_malloc(size_t size) {
  return __builtin_expect(LOAD(ct_heap_on), 0) ? traced_malloc(size, CALLER) : next_malloc(size);
}

HOOK void *malloc(size_t size) __attribute__((alias("hooked_malloc")));

HOOK void free(void *p) { __builtin_expect(LOAD(ct_heap_on), 0) ? traced_free(p) : next_free(p); }

int ct_heap_is_glibcs(void) {
  look_up();
  return dlsym(RTLD_DEFAULT, "malloc") == (void *)hooked_malloc && next_malloc == __libc_malloc;
}

HOOK void *calloc(size_t n, size_t size) {
  return allocated(next_calloc(n, size), n * size, __func__, CALLER);
}

static void *resize(void *old, size_t size, const char *call, void *caller) {
  block was = {0};
  if (old != NULL) {
    TRACE(ct_heap_on, was = take(old));
  }
  void *p = NEXT(realloc)(old, size);
  if (p == NULL && size != 0) { // it failed, and the old block stands
    TRACE(ct_heap_on, insert(was));
  }
  return allocated(p, size, call, caller);
}

HOOK void *realloc(void *old, size_t size) { return resize(old, size, __func__, CALLER); }

HOOK void *reallocarray(void *old, size_t n, size_t size) {
  if (__builtin_mul_overflow(n, size, &size)) {
    errno = ENOMEM;
    return NULL;
  }
  return resize(old, size, __func__, CALLER);
}

HOOK int posix_memalign(void **p, size_t align, size_t size) {
  int failure = NEXT(posix_memalign)(p, align, size);
  allocated(failure == 0 ? *p : NULL, size, __func__, CALLER);
  return failure;
}

#define ALLOCATOR(name, params, args)                                                              \
  HOOK void *name params { return allocated(NEXT(name) args, size, #name, CALLER); }

ALLOCATOR(aligned_alloc, (size_t align, size_t size), (align, size))
ALLOCATOR(memalign, (size_t align, size_t size), (align, size))
ALLOCATOR(valloc, (size_t size), (size))
ALLOCATOR(pvalloc, (size_t size), (size))

#endif
