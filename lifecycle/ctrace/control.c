//go:build linux && !asan && !msan && !tenure_posix

// Switching on and off, and the tracer's own memory.

#include "internal.h"

#if CT_WORKS

#include <execinfo.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int ct_objects_on, ct_heap_on, ct_usable = 1;
size_t ct_heap_mode;
uint64_t ct_serial, ct_switched_at;
THREAD_LOCAL int ct_inside;

void *ct_next(const char *name) {
  int saved_errno = errno;
  void *found = dlsym(RTLD_NEXT, name);
  if (found == NULL) {
    static const char text[] = "ctrace needs a dynamically linked libc; remove its import\n";
    syscall(SYS_write, 2, text, sizeof text - 1);
    abort();
  }
  errno = saved_errno;
  return found;
}

extern ct_hook __start_ct_hooks[], __stop_ct_hooks[];

static void after_fork(void) { ct_heap_mode = ct_objects_on = ct_heap_on = ct_usable = 0; }

static pid_t own_process;

int ct_in_own_process(void) { return getpid() == own_process; }

static __attribute__((constructor)) void start_up(void) {
  own_process = getpid();
  pthread_atfork(NULL, NULL, after_fork);
  for (ct_hook *hook = __start_ct_hooks; (uintptr_t)hook < (uintptr_t)__stop_ct_hooks; hook++) {
    STORE(hook->found, dlsym(RTLD_NEXT, hook->name));
  }
  dlerror(); // an older libc lacks some
}

static size_t table_bytes;

void *ct_alloc(size_t size) {
  void *p = NEXT(mmap)(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (p == MAP_FAILED) {
    return NULL;
  }
  ADD(table_bytes, size);
  return p;
}

void ct_release(void *p, size_t size) {
  if (p != NULL) {
    NEXT(munmap)(p, size);
    ADD(table_bytes, -size);
  }
}

int ct_enlarge(void **p, size_t old_size, size_t size) {
  void *moved = *p != NULL ? NEXT(mremap)(*p, old_size, size, MREMAP_MAYMOVE) : ct_alloc(size);
  if (moved == NULL || moved == MAP_FAILED) {
    return 0;
  }
  ADD(table_bytes, *p != NULL ? size - old_size : 0);
  *p = moved;
  return 1;
}

int ct_grow(void **items, size_t *room, size_t need, size_t item_size) {
  size_t more = 2 * need + 256;
  if (need > *room && ct_enlarge(items, *room * item_size, more * item_size)) {
    *room = more;
  }
  return need <= *room;
}

size_t ct_table_bytes(void) { return LOAD(table_bytes); }

// The slabs hold the addresses of stacks, mappings and libraries that may be long gone, so a search
// for pointers keeps out of them. Each begins with a link to the one before.
static void **newest_slab;

uintptr_t ct_slab_before(uintptr_t slab) {
  return (uintptr_t)(slab != 0 ? *(void **)slab : __atomic_load_n(&newest_slab, __ATOMIC_ACQUIRE));
}

void *ct_keep(size_t size) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static size_t left;
  size = (size + 15) & ~(size_t)15;
  pthread_mutex_lock(&lock);
  void **slab = size > left ? ct_alloc(CT_SLAB) : NULL;
  if (slab != NULL) {
    *slab = newest_slab;
    __atomic_store_n(&newest_slab, slab, __ATOMIC_RELEASE);
    left = CT_SLAB - 16;
  }
  void *kept = NULL;
  if (size <= left) {
    kept = (char *)newest_slab + CT_SLAB - left;
    left -= size;
  }
  pthread_mutex_unlock(&lock);
  return kept;
}

void ct_set_heap_mode(size_t mask, size_t value) {
#if !CT_KNOWS_GO
  void *pc;
  backtrace(&pc, 1); // The first call loads the unwinder, which a hook must not do.
#endif
  size_t old = LOAD(ct_heap_mode);
  while (!__atomic_compare_exchange_n(&ct_heap_mode, &old, (old & ~mask) | value, 0,
                                      __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)) {
  }
}

uint64_t ct_switch(int objects, ct_heap_level heap) {
  ct_inside = 1;
  // The mode is set first and cleared last, so that no block is recorded while frees go unseen.
  ct_set_heap_mode(CT_CHECKING, heap || LOAD(ct_heap_on) ? CT_CHECKING : 0);
  // Releases are not seen while it is off, so what was recorded would go stale.
  if (__atomic_exchange_n(&ct_objects_on, objects, __ATOMIC_SEQ_CST) && !objects) {
    ct_forget_descriptors();
    ct_forget_mappings();
    ct_forget_files();
  }
  if (__atomic_exchange_n(&ct_heap_on, heap, __ATOMIC_SEQ_CST) && !heap) {
    ct_forget_heap();
    ct_set_heap_mode(CT_CHECKING, 0);
  }
  ct_renew_quarantine();
  uint64_t serial = LOAD(ct_serial);
  STORE(ct_switched_at, serial);
  ct_inside = 0;
  return serial;
}

char *ct_demangle(const char *name) {
  // Where there is C++ code, there is its runtime, which knows how.
  static char *(*demangle)(const char *, char *, size_t *, int *);
  ct_inside = 1;
  if (demangle == NULL && (demangle = dlsym(RTLD_DEFAULT, "__cxa_demangle")) == NULL) {
    void *runtime = dlopen("libstdc++.so.6", RTLD_LAZY);
    demangle = runtime != NULL ? dlsym(runtime, "__cxa_demangle") : NULL;
  }
  char *text = demangle != NULL ? demangle(name, NULL, NULL, NULL) : NULL;
  ct_inside = 0;
  return text;
}

#endif
