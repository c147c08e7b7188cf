#ifndef TENURE_CTRACE_INTERNAL_H
#define TENURE_CTRACE_INTERNAL_H

#include "ctrace.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

#pragma GCC visibility push(hidden)

extern int ct_objects_on, ct_heap_on;
// Set while this thread is in the tracer, whose own calls, and those of a signal handler that
// interrupts it, are passed straight on.
extern __thread int ct_inside __attribute__((tls_model("initial-exec")));

// ct_next finds libc's version of a hooked function.
void *ct_next(const char *name);
// ct_site_here returns the site of the stack from caller outwards, or NULL if memory is short.
ct_site *ct_site_here(const char *call, void *caller);
// The tracer's memory comes from the kernel, past the hooks.
void *ct_alloc(size_t size);
void ct_release(void *p, size_t size);
// ct_grow makes room for need items in an array, and reports whether there is.
int ct_grow(void **items, size_t *room, size_t need, size_t item_size);

void ct_forget_heap(void);
void ct_forget_descriptors(void);
void ct_forget_mappings(void);
uint64_t ct_mapping_serial(void);

#pragma GCC visibility pop

#define LOAD(v) __atomic_load_n(&(v), __ATOMIC_RELAXED)
#define STORE(v, x) __atomic_store_n(&(v), x, __ATOMIC_RELAXED)
#define ADD(v, n) __atomic_fetch_add(&(v), n, __ATOMIC_RELAXED)

// Weak, so that an allocator or wrapper linked into the program wins without a clash.
#define HOOK __attribute__((weak, visibility("default")))
#define CALLER __builtin_return_address(0)

// NEXT(open) is libc's open. Each use is listed in a section, so that all are looked up at start-up:
// later, dlsym would clear the caller's dlerror, and could wait for a dlopen that waits for it.
typedef struct {
  const char *name;
  void *found;
} ct_hook;

#define NEXT(function)                                                                             \
  ({                                                                                               \
    static ct_hook hook                                                                            \
        __attribute__((section("ct_hooks"), used, aligned(sizeof(ct_hook)))) = {#function, NULL};  \
    if (LOAD(hook.found) == NULL) {                                                                \
      STORE(hook.found, ct_next(#function));                                                       \
    }                                                                                              \
    (__typeof__(&function))LOAD(hook.found);                                                       \
  })

// TRACE(flag, statements) runs the statements if the flag is on, unseen by the hooks and errno.
#define TRACE(flag, ...)                                                                           \
  do {                                                                                             \
    if (LOAD(flag) && !ct_inside) {                                                                \
      int saved_errno = errno;                                                                     \
      ct_inside = 1;                                                                               \
      __VA_ARGS__;                                                                                 \
      ct_inside = 0;                                                                               \
      errno = saved_errno;                                                                         \
    }                                                                                              \
  } while (0)

#endif
