#ifndef TENURE_CTRACE_INTERNAL_H
#define TENURE_CTRACE_INTERNAL_H

#include "ctrace.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

#pragma GCC visibility push(hidden)

extern int ct_objects_on, ct_heap_on;
// This is the rate of the heap profile in CT_RATE_UNITs, plus CT_CHECKING while ct_heap_on is set.
// They share a word so that an idle hook has only one to test.
extern size_t ct_heap_mode;
enum { CT_CHECKING = 1, CT_RATE_UNIT = 2 };
// ct_set_heap_mode gives the bits of ct_heap_mode that are in mask a new value.
void ct_set_heap_mode(size_t mask, size_t value);
// This is clear in a forked child, which may have copied a lock that is held.
extern int ct_usable;
// This is set if the program has a malloc other than glibc's.
extern int ct_foreign_heap;
extern uint64_t ct_serial;
// This was ct_serial when a check last began or ended.
extern uint64_t ct_switched_at;
// Set while this thread is in the tracer, whose own calls, and those of a signal handler that
// interrupts it, are passed straight on.
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
extern THREAD_LOCAL int ct_inside;
// This is set on a thread that C code has started.
extern THREAD_LOCAL int ct_on_c_thread;
extern THREAD_LOCAL ct_site *ct_started_by;
// ct_run_thread is the frame that a thread's own function returns to.
void *ct_run_thread(void *(*start)(void *), void *arg);

// ct_next finds libc's version of a hooked function.
void *ct_next(const char *name);
// ct_site_here returns the site of the stack from caller outwards, or NULL if memory is short.
ct_site *ct_site_here(const char *call, void *caller);
// ct_sampled_site_here is the same for the heap profile, which may run for good. It goes deeper, but
// its sites have a budget. Past that it gives the caller alone, and in the end NULL.
ct_site *ct_sampled_site_here(const char *call, void *caller);
// The tracer's memory comes from the kernel, past the hooks.
void *ct_alloc(size_t size);
void ct_release(void *p, size_t size);
// ct_enlarge lengthens such memory with zeros, and reports whether it could. It may be NULL, and move.
int ct_enlarge(void **p, size_t old_size, size_t size);
// ct_keep returns zeroed memory that lasts for good, or NULL.
void *ct_keep(size_t size);
// ct_in_own_process is false in the child of a vfork, which shares the tables but not descriptors.
int ct_in_own_process(void);
// ct_grow makes room for need items in an array, and reports whether there is.
int ct_grow(void **items, size_t *room, size_t need, size_t item_size);

// A check needs only the lines to show, but a flame graph needs the root of each stack.
enum { CT_C_DEPTH = 20, CT_GO_DEPTH = 24, CT_PROFILE_DEPTH = 48 };

// A ct_trace holds the return addresses of the calling thread, innermost first.
typedef struct {
  int c_depth, go_depth;
  uintptr_t in_c[CT_PROFILE_DEPTH], in_go[CT_PROFILE_DEPTH];
} ct_trace;

// ct_unwind fills in the frames from caller outwards. Of a deep C stack it keeps both ends.
void ct_unwind(ct_trace *trace, void *caller, int most_in_c, int most_in_go);
// ct_in_finalizer returns the stack of the goroutine that has called C, if that runs finalizers.
const uintptr_t *ct_in_finalizer(const uintptr_t **end);

// ct_is_in_finalizer reports whether a finalizer has reached a site.
int ct_is_in_finalizer(const ct_site *site);

// A ct_rule says how to get from one frame to its caller's.
enum { CT_UNKNOWN, CT_FROM_SP, CT_FROM_FP, CT_REALIGNED };
typedef struct {
  int64_t base : 4;
  int64_t offset : 28; // leads from the base to the caller's stack pointer
  // These are in words from that stack pointer. Zero means that the register has not been saved.
  int64_t fp_slot : 16, ra_slot : 16;
} ct_rule;

// ct_find_rule reads the rule for an address from the unwind tables, which is slow.
ct_rule ct_find_rule(uintptr_t pc);
// After a dlclose the same addresses may be another library's, so what is cached includes this.
extern uint64_t ct_unloads;

// ct_note_file records the site of a file that has just been made.
void ct_note_file(uint64_t device, uint64_t inode, ct_site *site);

// ct_note_launch records the site of a call that starts a process.
void ct_note_launch(ct_site *site);

void ct_renew_quarantine(void);
// ct_retired_bytes returns about how much the program has freed and glibc will never have back.
size_t ct_retired_bytes(void);
void ct_forget_files(void);
void ct_forget_heap(void);
void ct_forget_descriptors(void);
void ct_forget_mappings(void);

#pragma GCC visibility pop

#define LOAD(v) __atomic_load_n(&(v), __ATOMIC_RELAXED)
#define STORE(v, x) __atomic_store_n(&(v), x, __ATOMIC_RELAXED)
#define ADD(v, n) __atomic_fetch_add(&(v), n, __ATOMIC_RELAXED)

#define NEXT_SERIAL() (ADD(ct_serial, 1) + 1)

// CALLED_BY(caller, f) reports whether a return address lies in the short function f, if there is one.
#define CALLED_BY(caller, f) ((uintptr_t)(f) != 0 && (uintptr_t)(caller) - (uintptr_t)(f) < 128)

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
