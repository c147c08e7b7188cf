//go:build linux && !asan && !msan && !tenure_posix

// The table of distinct call stacks.

#include "internal.h"

#if CT_WORKS

#include <link.h>
#include <string.h>
#include <sys/auxv.h>

// Sites and their stacks are kept once, and known by a hash of 64 bits alone. They are only ever
// added, so they are read without the lock.
typedef struct node {
  struct node *same_bucket;
  uint64_t hash;
  union {
    ct_site site;
    ct_stack stack;
  };
} node;

enum { BUCKETS = 1 << 16 };
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static node *buckets[BUCKETS];
static ct_site *newest;
uint64_t ct_unloads;

ct_site *ct_newest_site(void) { return __atomic_load_n(&newest, __ATOMIC_ACQUIRE); }

ct_amount ct_older_frees(const ct_site *site) {
  return (ct_amount){LOAD(site->older_frees.blocks), LOAD(site->older_frees.bytes)};
}

HOOK int dlclose(void *library) {
  int result = NEXT(dlclose)(library);
  ADD(ct_unloads, 1);
  return result;
}

static uint64_t mix(uint64_t word) {
  word *= 0x9e3779b97f4a7c15;
  return word ^ word >> 32;
}

// Each word is mixed by itself, so that the processor can work on several at once.
static uint64_t hash_of(uint64_t seed, const uintptr_t *words, int n) {
  uint64_t hash = mix(seed);
  for (int i = 0; i < n; i++) {
    hash = (hash << 7 | hash >> 57) + mix(words[i]);
  }
  return mix(hash);
}

static node *find(uint64_t hash) {
  node *n = __atomic_load_n(&buckets[hash % BUCKETS], __ATOMIC_ACQUIRE);
  while (n != NULL && n->hash != hash) {
    n = n->same_bucket;
  }
  return n;
}

// The lock is held from here to locate.

static THREAD_LOCAL size_t kept_by_thread;

static void *keep(size_t size) {
  kept_by_thread += size;
  return ct_keep(size);
}

static void publish(node *n, uint64_t hash) {
  n->hash = hash;
  n->same_bucket = buckets[hash % BUCKETS];
  __atomic_store_n(&buckets[hash % BUCKETS], n, __ATOMIC_RELEASE);
}

static const char *keep_name(const char *name) {
  static struct kept {
    struct kept *older;
    char text[];
  } * names;
  struct kept *k = names;
  while (k != NULL && strcmp(k->text, name) != 0) {
    k = k->older;
  }
  if (k == NULL && (k = keep(sizeof *k + strlen(name) + 1)) != NULL) {
    strcpy(k->text, name);
    k->older = names;
    names = k;
  }
  return k != NULL ? k->text : NULL;
}

static const ct_stack *keep_stack(uint64_t hash, ct_stack stack) {
  node *n = find(hash);
  if (n == NULL && (n = keep(sizeof *n + stack.depth * sizeof(ct_frame))) != NULL) {
    n->stack = (ct_stack){stack.depth, (ct_frame *)(n + 1)};
    for (int i = 0; i < stack.depth; i++) {
      ct_frame f = stack.frames[i];
      f.library = f.library != NULL ? keep_name(f.library) : NULL;
      n->stack.frames[i] = f;
    }
    publish(n, hash);
  }
  return n != NULL ? &n->stack : NULL;
}

static int locate(struct dl_phdr_info *library, size_t size, void *arg) {
  (void)size;
  const ct_stack *stack = arg;
  for (int n = 0; n < library->dlpi_phnum; n++) {
    const ElfW(Phdr) *segment = &library->dlpi_phdr[n];
    for (int i = 0; i < stack->depth && segment->p_type == PT_LOAD; i++) {
      ct_frame *f = &stack->frames[i];
      uintptr_t offset = f->pc - 1 - library->dlpi_addr; // This is within the call instruction.
      if (offset - segment->p_vaddr < segment->p_memsz) {
        f->library = library->dlpi_name;
        f->offset = offset;
      }
    }
  }
  return 0;
}

static ct_site *started_by(const ct_trace *trace) {
  return trace->go_depth == 0 ? ct_started_by : NULL;
}

static __attribute__((noinline)) ct_site *add(const char *call, const ct_trace *trace,
                                              const uint64_t hashes[3]) {
  ct_frame c_frames[CT_PROFILE_DEPTH] = {0}, go_frames[CT_PROFILE_DEPTH] = {0};
  for (int i = 0; i < trace->c_depth; i++) {
    c_frames[i].pc = trace->in_c[i];
  }
  for (int i = 0; i < trace->go_depth; i++) {
    go_frames[i].pc = trace->in_go[i];
  }
  ct_stack in_c = {trace->c_depth, c_frames}, in_go = {trace->go_depth, go_frames};
  if (find(hashes[0]) == NULL) {
    // This comes before our lock, because the loader calls malloc with its own held. The names stay
    // valid, because a library that is on this thread's stack cannot be unloaded.
    dl_iterate_phdr(locate, &in_c);
  }

  pthread_mutex_lock(&lock);
  ct_site site = {newest, call, keep_stack(hashes[0], in_c), keep_stack(hashes[1], in_go),
                  started_by(trace)};
  node *n = find(hashes[2]);
  if (n == NULL && site.in_c != NULL && site.in_go != NULL && (n = keep(sizeof *n)) != NULL) {
    const ct_frame *caller = site.in_c->frames;
    site.by_loader = caller->pc - 1 - caller->offset == getauxval(AT_BASE);
    n->site = site;
    publish(n, hashes[2]);
    __atomic_store_n(&newest, &n->site, __ATOMIC_RELEASE);
  }
  pthread_mutex_unlock(&lock);
  return n != NULL ? &n->site : NULL;
}

// site_of returns NULL for a new site, unless it may add one.
static inline ct_site *site_of(const char *call, const ct_trace *trace, int may_add) {
  uint64_t hashes[3] = {hash_of(LOAD(ct_unloads) << 48 | 1, trace->in_c, trace->c_depth),
                        hash_of(2, trace->in_go, trace->go_depth)};
  hashes[2] = hash_of(hashes[0] + 3 * hashes[1],
                      (uintptr_t[]){(uintptr_t)call, (uintptr_t)started_by(trace)}, 2);
  node *n = find(hashes[2]);
  return n != NULL ? &n->site : may_add ? add(call, trace, hashes) : NULL;
}

ct_site *ct_site_here(const char *call, void *caller) {
  ct_trace trace;
  ct_unwind(&trace, caller, CT_C_DEPTH, CT_GO_DEPTH);
  return site_of(call, &trace, 1);
}

// site_within adds a site only while the profile's sites have taken less than budget bytes.
static ct_site *site_within(size_t budget, const char *call, const ct_trace *trace) {
  static size_t spent;
  size_t before = kept_by_thread;
  ct_site *site = site_of(call, trace, LOAD(spent) < budget);
  if (kept_by_thread != before) {
    ADD(spent, kept_by_thread - before);
  }
  return site;
}

ct_site *ct_sampled_site_here(const char *call, void *caller) {
  enum { FOR_STACKS = 15 << 20, FOR_CALLERS = 1 << 20 };
  ct_trace trace;
  ct_unwind(&trace, caller, CT_PROFILE_DEPTH, CT_PROFILE_DEPTH);
  ct_site *site = site_within(FOR_STACKS, call, &trace);
  if (site != NULL) {
    return site;
  }
  trace.c_depth = 1;
  trace.go_depth = 0;
  return site_within(FOR_STACKS + FOR_CALLERS, call, &trace);
}

#endif
