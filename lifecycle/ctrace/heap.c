//go:build linux && !asan && !msan && !tenure_posix

// The malloc family.

#include "blocks.h"
#include "sampling.h"

#if CT_WORKS

#include <gnu/libc-version.h>
#include <malloc.h>
#include <string.h>
#include <unistd.h>

int ct_foreign_heap;

// The Go runtime allocates in this function for each thread that it starts.
extern char x_cgo_thread_start[] __attribute__((weak));

// recorded offers a new block to the checks and to the profile.
static void *recorded(void *p, size_t size, const char *call, void *caller) {
  const void *block = CALLED_BY(caller, x_cgo_thread_start) ? NULL : p;
  if (block != NULL) {
    TRACE(ct_heap_on, ct_insert_block((ct_block){(uintptr_t)p, size, NEXT_SERIAL(),
                                                 ct_site_here(call, caller)}));
  }
  ct_sample(block, size, call, caller);
  return p;
}

static inline void *allocated(void *p, size_t size, const char *call, void *caller) {
  return ct_passes_over(size) ? p : recorded(p, size, call, caller);
}

// cleared zeroes the new part of a block, and the slack after it. What its last tenant has left there
// would look like pointers, and could hide a leak. A block with a mapping of its own has had no
// tenant, and any other that is huge is mostly left alone, since clearing it would cost pages.
static void *cleared(void *p, size_t kept, size_t size) {
  enum { MOST = 1 << 20, HAS_OWN_MAPPING = 2 };
  if (p != NULL && LOAD(ct_heap_on) && !(((size_t *)p)[-1] & HAS_OWN_MAPPING)) {
    size_t from = kept < size ? kept : size, length = malloc_usable_size(p) - from;
    memset((char *)p + from, 0, length < MOST ? length : MOST);
  }
  return p;
}

// is_argument reports whether Go has passed a pointer into the block to the C function that it is
// calling. The arguments lie a few frames up its stack.
static int is_argument(ct_block b, const uintptr_t *stack, const uintptr_t *end) {
  enum { WORDS = 48 };
  for (int i = 0; i < WORDS && stack + i < end; i++) {
    if (stack[i] - b.start <= b.size) {
      return 1;
    }
  }
  return 0;
}

// released takes the record of a block that is about to be freed. It goes first, because once the
// block is free another thread may be given its address.
static ct_block released(void *p, void *caller) {
  ct_block b = ct_take_block((uintptr_t)p, 0);
  ct_site *site;
  if (b.site == NULL && LOAD(ct_heap_on) == CT_HEAP_AND_OLDER_FREES &&
      (site = ct_site_here("free", caller)) != NULL) {
    ADD(site->older_frees.blocks, 1);
    ADD(site->older_frees.bytes, malloc_usable_size(p));
  }
  return b;
}

// unsampled is released for the profile.
static inline ct_sample_record unsampled(const void *p) {
  return LOAD(ct_heap_mode) != 0 && ct_may_be_sampled(p) ? ct_take_sample(p)
                                                         : (ct_sample_record){0};
}

// freed returns the block that glibc is to have back, if any.
static void *freed(void *p, void *caller) {
  ct_block b = released(p, caller);
  const uintptr_t *end, *stack = b.site != NULL ? ct_in_finalizer(&end) : NULL;
  if (stack != NULL && !ct_is_in_finalizer(b.site)) { // It may have a use for a block of its own.
    ct_note_collected(b, is_argument(b, stack, end));
  }
  return ct_quarantine(p, b.site != NULL ? b.size : malloc_usable_size(p));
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
  return recorded(cleared(next_malloc(size), 0, size), size, "malloc", caller);
}

static __attribute__((noinline)) void traced_free(void *p, void *caller) {
  if (p != NULL) {
    unsampled(p);
    TRACE(ct_heap_on, p = freed(p, caller));
  }
  next_free(p);
}

static void *hooked_malloc(size_t size) {
  return ct_passes_over(size) ? next_malloc(size) : traced_malloc(size, CALLER);
}

HOOK void *malloc(size_t size) __attribute__((alias("hooked_malloc")));

// is_unrecorded reports whether a block can be freed with no more ado.
static inline int is_unrecorded(const void *p) {
  size_t mode = LOAD(ct_heap_mode);
  return __builtin_expect(mode == 0, 1) ||
         __builtin_expect(!(mode & CT_CHECKING) && !ct_may_be_sampled(p), 1);
}

HOOK void free(void *p) { is_unrecorded(p) ? next_free(p) : traced_free(p, CALLER); }

// Some allocators define glibc's other names too, so only the library that holds malloc tells.
int ct_heap_is_glibcs(void) {
  look_up();
  Dl_info allocator, libc;
  ct_foreign_heap = dlsym(RTLD_DEFAULT, "malloc") != (void *)hooked_malloc ||
                    !dladdr(next_malloc, &allocator) || !dladdr(gnu_get_libc_version(), &libc) ||
                    allocator.dli_fbase != libc.dli_fbase;
  return !ct_foreign_heap;
}

// glibc serves the main thread from a heap that begins just above the program. Addresses there are
// so low that a count or four letters of text can equal one, and would hide a leak. A thread whose
// request fails in that heap is given another for good, at high addresses.
void ct_leave_low_heap(void) {
  if (CT_KNOWS_GO) {
    next_free(next_malloc(PTRDIFF_MAX / 2));
  }
}

extern void *__libc_stack_end;

uintptr_t ct_stack_end(void) { return (uintptr_t)__libc_stack_end; }

extern char _IO_2_1_stdin_[];

// The lookup passes over any copy that the program has of libc's variable.
uintptr_t ct_libc_data(void) { return (uintptr_t)NEXT(_IO_2_1_stdin_); }

// This gets glibc's heap ready for a walk, and returns the mark of a chunk in a thread's cache. Such
// a chunk looks in use from outside, as do those in the fast bins until they are merged here.
uintptr_t ct_prepare_heap_walk(uintptr_t *program_break) {
  // A request that finds the cache empty may fill it up, or get a larger chunk whose part of the
  // cache is full. That chunk then does not fit in, but a request for its very size makes room.
  uintptr_t mark = 0;
  size_t size = 2 * sizeof(uintptr_t);
  for (int tries = 0; tries < 2 && mark == 0; tries++) {
    uintptr_t *volatile chunk = next_malloc(size);
    if (chunk != NULL) {
      size = malloc_usable_size(chunk);
      chunk[1] = 0;
      next_free(chunk);
      mark = ((volatile uintptr_t *)chunk)[1];
    }
  }
  malloc_trim(SIZE_MAX / 4);
  *program_break = (uintptr_t)sbrk(0);
  return mark;
}

int ct_heap_totals(size_t *in_use, size_t *kept) {
#if __GLIBC_PREREQ(2, 33)
  struct mallinfo2 info = mallinfo2();
  size_t held = info.uordblks + info.hblkhd, retired = ct_retired_bytes();
  retired = retired < held ? retired : held;
  *in_use = held - retired;
  *kept = info.fordblks + retired;
  return 1;
#else
  return (void)in_use, (void)kept, 0; // The older mallinfo wraps around at 4 GiB.
#endif
}

// libc's own would keep a pointer into the last text for good, and so hide its leak.
HOOK char *strtok(char *text, const char *separators) {
  static uintptr_t inverted = UINTPTR_MAX;
  char *rest = (char *)~inverted, *token = strtok_r(text, separators, &rest);
  inverted = ~(uintptr_t)rest;
  return token;
}

HOOK void *calloc(size_t n, size_t size) {
  return allocated(next_calloc(n, size), n * size, __func__, CALLER);
}

static void *resize(void *old, size_t size, const char *call, void *caller) {
  ct_block was = {0};
  ct_sample_record sample = {0};
  size_t kept = old != NULL ? SIZE_MAX : 0;
  if (old != NULL) {
    sample = unsampled(old);
    TRACE(ct_heap_on, kept = malloc_usable_size(old), was = released(old, caller));
  }
  void *p = NEXT(realloc)(old, size);
  if (p == NULL && size != 0) { // It has failed, and the old block stands.
    TRACE(ct_heap_on, ct_insert_block(was));
    ct_restore_sample(sample);
  }
  return allocated(cleared(p, kept, size), size, call, caller);
}

HOOK void *realloc(void *old, size_t size) {
  return is_unrecorded(old) && ct_passes_over(size) ? NEXT(realloc)(old, size)
                                                    : resize(old, size, __func__, CALLER);
}

HOOK void *reallocarray(void *old, size_t n, size_t size) {
  if (__builtin_mul_overflow(n, size, &size)) {
    errno = ENOMEM;
    return NULL;
  }
  // An allocator that is linked into the program may replace realloc and lack this function.
  return LOAD(ct_heap_mode) ? resize(old, size, __func__, CALLER) : realloc(old, size);
}

HOOK int posix_memalign(void **p, size_t align, size_t size) {
  int failure = NEXT(posix_memalign)(p, align, size);
  allocated(cleared(failure == 0 ? *p : NULL, 0, size), size, __func__, CALLER);
  return failure;
}

#define ALLOCATOR(name, params, args)                                                              \
  HOOK void *name params {                                                                         \
    return allocated(cleared(NEXT(name) args, 0, size), size, #name, CALLER);                      \
  }

ALLOCATOR(aligned_alloc, (size_t align, size_t size), (align, size))
ALLOCATOR(memalign, (size_t align, size_t size), (align, size))
ALLOCATOR(valloc, (size_t size), (size))
ALLOCATOR(pvalloc, (size_t size), (size))

#endif
