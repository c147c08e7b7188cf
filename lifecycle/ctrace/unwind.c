//go:build linux && !asan && !msan && !tenure_posix

// Walking the calling thread's stack, through C and on into the goroutine that has called it.

#include "internal.h"

#if CT_WORKS && CT_KNOWS_GO

#include <string.h>

// Every call from a goroutine into C returns to this address, in the runtime's asmcgocall.
static uintptr_t into_go;
// These are the start and the size of each function whose goroutines run finalizers and cleanups.
static uintptr_t finalizers[4];

// The cache is read and written without a lock. A slot that two threads have torn fails its check.
enum { CACHE_BITS = 15 };
static struct { uint64_t check, rule; } cache[1 << CACHE_BITS];

static ct_rule rule_for(uintptr_t pc) {
  uint64_t key = pc ^ LOAD(ct_unloads) << 48, i = (pc ^ pc >> CACHE_BITS) % (1 << CACHE_BITS);
  union {
    uint64_t bits;
    ct_rule rule;
  } found = {LOAD(cache[i].rule)};
  if ((LOAD(cache[i].check) ^ found.bits) != key) {
    found.rule = ct_find_rule(pc);
    STORE(cache[i].rule, found.bits);
    STORE(cache[i].check, found.bits ^ key);
  }
  return found.rule;
}

typedef struct {
  uintptr_t pc;
  const uintptr_t *sp, *fp;
} frame;

static inline __attribute__((always_inline)) frame here(void) {
  frame f;
#ifdef __x86_64__
  __asm__ volatile("mov %%rbp, %0; mov %%rsp, %1; lea 0(%%rip), %2"
                   : "=a"(f.fp), "=d"(f.sp), "=c"(f.pc));
#else
  __asm__ volatile("mov %0, x29; mov %1, sp; adr %2, . + 4" : "=r"(f.fp), "=r"(f.sp), "=r"(f.pc));
#endif
  return f;
}

// leave makes f its caller, and reports whether it could.
static inline int leave(frame *f) {
  enum { LARGEST_FRAME = 1 << 26 };
  ct_rule rule = rule_for(f->pc - 1);
  const char *base = (const char *)(rule.base == CT_FROM_SP ? f->sp : f->fp);
  if (rule.base == CT_UNKNOWN || (uintptr_t)(base - (const char *)f->sp) > LARGEST_FRAME) {
    return 0;
  }
  const uintptr_t *sp = (const uintptr_t *)(base + rule.offset);
  if (rule.base == CT_REALIGNED) {
    sp = (const uintptr_t *)*sp;
    f->fp = (const uintptr_t *)*f->fp;
  } else if (rule.fp_slot != 0) {
    f->fp = (const uintptr_t *)sp[rule.fp_slot];
  }
  if (sp <= f->sp || sp - f->sp > LARGEST_FRAME) {
    return 0;
  }
  f->pc = sp[rule.ra_slot] & 0xffffffffffff; // arm64 may sign it in the bits above.
  f->sp = sp;
  return 1;
}

// A goroutine is the part of its stack that is in use, while it is in C.
typedef struct {
  const uintptr_t *fp, *end;
} goroutine;

// asmcgocall leaves two words on the thread's stack: its goroutine, whose second word is the end of
// its stack, and how far from there it has come. A saved frame pointer would not do, because the
// stack may have moved during a callback.
static goroutine goroutine_of(const uintptr_t *sp) {
#ifdef __x86_64__
  uintptr_t depth = sp[0], end = ((const uintptr_t *)sp[1])[1];
#else
  uintptr_t depth = sp[1] + 8, end = ((const uintptr_t *)sp[0])[1];
#endif
  return (goroutine){(const uintptr_t *)(end - depth), (const uintptr_t *)end};
}

// leave_go is leave for a goroutine. It returns the caller's address, or zero at the end.
static uintptr_t leave_go(goroutine *g) {
  if (g->fp == NULL) {
    return 0;
  }
  const uintptr_t *next = (const uintptr_t *)g->fp[0];
  uintptr_t pc = g->fp[1];
  g->fp = next > g->fp && next + 2 <= g->end ? next : NULL;
  return pc;
}

// The first call into C always leaves its words at the same place on a thread. Once that is known,
// the goroutine can be found without a walk, and past code that has no unwind table, such as a JIT's.
static THREAD_LOCAL const uintptr_t *first_call;

static const uintptr_t *known_call(const uintptr_t *sp) {
#ifdef __x86_64__
  return first_call > sp && first_call[-1] == into_go ? first_call : NULL;
#else
  return (void)sp, NULL; // The return address is wherever the callee has put it.
#endif
}

// walk lists the C frames from caller outwards, and returns where asmcgocall's words are, or NULL.
static inline __attribute__((always_inline)) const uintptr_t *walk(ct_trace *t, void *caller,
                                                                   int most) {
  enum { OUTER = 4, DEEPEST = 4096 };
  frame f = here();
  const uintptr_t *innermost = f.sp;
  t->c_depth = 0;
  for (int n = 0; n < DEEPEST && leave(&f) && f.pc != into_go && !CALLED_BY(f.pc, ct_run_thread);
       n++) {
    if (t->c_depth == most) {
      uintptr_t *outer = &t->in_c[t->c_depth-- - OUTER];
      memmove(outer, outer + 1, (OUTER - 1) * sizeof *outer);
    }
    if (t->c_depth > 0 || f.pc == (uintptr_t)caller) {
      t->in_c[t->c_depth++] = f.pc;
    }
  }
  if (t->c_depth == 0) { // The walk did not get that far, or the hook was the last call of all.
    t->in_c[t->c_depth++] = (uintptr_t)caller;
  }
  if (f.pc != into_go) {
    return known_call(innermost);
  }
  first_call = f.sp > first_call ? f.sp : first_call;
  return f.sp;
}

__attribute__((noinline)) void ct_unwind(ct_trace *t, void *caller, int most_in_c, int most_in_go) {
  const uintptr_t *call = walk(t, caller, most_in_c);
  goroutine g = call != NULL ? goroutine_of(call) : (goroutine){0};
  for (t->go_depth = 0; t->go_depth < most_in_go && g.fp != NULL; t->go_depth++) {
    t->in_go[t->go_depth] = leave_go(&g);
  }
}

static int runs_finalizers(uintptr_t pc) {
  return pc - finalizers[0] < finalizers[1] || pc - finalizers[2] < finalizers[3];
}

int ct_is_in_finalizer(const ct_site *site) {
  int found = 0;
  for (int i = 0; i < site->in_go->depth; i++) {
    found |= runs_finalizers(site->in_go->frames[i].pc);
  }
  return found;
}

__attribute__((noinline)) const uintptr_t *ct_in_finalizer(const uintptr_t **end) {
  ct_trace t;
  const uintptr_t *call = known_call((const uintptr_t *)&t);
  if (call == NULL && !ct_on_c_thread) {
    call = walk(&t, NULL, CT_C_DEPTH);
  }
  goroutine g = call != NULL ? goroutine_of(call) : (goroutine){0};
  const uintptr_t *start = g.fp;
  *end = g.end;
  for (uintptr_t pc; (pc = leave_go(&g)) != 0;) {
    if (runs_finalizers(pc)) {
      return start;
    }
  }
  return NULL;
}

// Go has no unwind table, so a walk from here ends at the first address in Go.
__attribute__((noinline)) uintptr_t ct_return_into_go(void) {
  frame f = here();
  while (leave(&f)) {
  }
  return f.pc;
}

void ct_learn_go(uintptr_t return_address, const uintptr_t finalizer_code[4]) {
  into_go = return_address;
  memcpy(finalizers, finalizer_code, sizeof finalizers);
}

#elif CT_WORKS

#include <execinfo.h>

// libgcc's unwinder allocates with its own lock held if a JIT has registered frames, so this is not
// safe beside one.
void ct_unwind(ct_trace *t, void *caller, int most_in_c, int most_in_go) {
  (void)most_in_go;
  enum { OWN_FRAMES = 8 };
  void *all[OWN_FRAMES + CT_PROFILE_DEPTH];
  int depth = backtrace(all, OWN_FRAMES + most_in_c), from = 0;
  while (from < depth && all[from] != caller) {
    from++;
  }
  *t = (ct_trace){.c_depth = 1, .in_c = {(uintptr_t)caller}};
  for (from++; from < depth && t->c_depth < most_in_c; from++) {
    t->in_c[t->c_depth++] = (uintptr_t)all[from];
  }
}

const uintptr_t *ct_in_finalizer(const uintptr_t **end) { return (void)end, NULL; }
int ct_is_in_finalizer(const ct_site *site) { return (void)site, 0; }
uintptr_t ct_return_into_go(void) { return 0; }
void ct_learn_go(uintptr_t return_address, const uintptr_t finalizer_code[4]) {
  (void)return_address, (void)finalizer_code;
}

#endif
