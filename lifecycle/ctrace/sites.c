//go:build linux && !asan && !msan

// Switching on and off, and the table of distinct call stacks.

#include "internal.h"

#if CT_WORKS

#include <execinfo.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int ct_objects_on, ct_heap_on;
__thread int ct_inside;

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

static __attribute__((constructor)) void look_up_hooks(void) {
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

int ct_grow(void **items, size_t *room, size_t need, size_t item_size) {
  if (need <= *room) {
    return 1;
  }
  size_t more = 2 * need + 256;
  void *grown = ct_alloc(more * item_size);
  if (grown == NULL) {
    return 0;
  }
  if (*items != NULL) {
    memcpy(grown, *items, *room * item_size);
  }
  ct_release(*items, *room * item_size);
  *items = grown;
  *room = more;
  return 1;
}

size_t ct_table_bytes(void) { return LOAD(table_bytes); }

enum { BUCKETS = 1 << 14, SLAB = 1 << 18, OWN_FRAMES = 6 };

// Sites are only ever added, so they are read without the lock.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ct_site *buckets[BUCKETS], *newest;
// After a dlclose the same addresses may be another library's, so stacks are new again.
static uint64_t unloads;

ct_site *ct_newest_site(void) { return __atomic_load_n(&newest, __ATOMIC_ACQUIRE); }

void ct_site_counts(const ct_site *site, int64_t *blocks, int64_t *bytes) {
  *blocks = LOAD(site->blocks);
  *bytes = LOAD(site->bytes);
}

HOOK int dlclose(void *library) {
  int result = NEXT(dlclose)(library);
  ADD(unloads, 1);
  return result;
}

// keep returns memory that lasts for good. The lock is held.
static void *keep(size_t size) {
  static char *slab;
  static size_t left;
  size = (size + 15) & ~(size_t)15;
  if (size > left) {
    slab = ct_alloc(SLAB);
    left = slab != NULL ? SLAB : 0;
  }
  return size <= left ? slab + (left -= size) : NULL;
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

static int locate(struct dl_phdr_info *library, size_t size, void *arg) {
  (void)size;
  ct_site *site = arg;
  for (int n = 0; n < library->dlpi_phnum; n++) {
    const ElfW(Phdr) *segment = &library->dlpi_phdr[n];
    for (int i = 0; i < site->depth && segment->p_type == PT_LOAD; i++) {
      uintptr_t offset = site->pcs[i] - 1 - library->dlpi_addr; // within the call instruction
      if (offset - segment->p_vaddr < segment->p_memsz) {
        site->libraries[i] = library->dlpi_name;
        site->offsets[i] = offset;
      }
    }
  }
  return 0;
}

static ct_site *find(uint64_t hash, void *const *pcs, int depth) {
  ct_site *site = __atomic_load_n(&buckets[hash % BUCKETS], __ATOMIC_ACQUIRE);
  while (site != NULL && (site->hash != hash || site->depth != depth ||
                          memcmp(site->pcs, pcs, depth * sizeof *pcs) != 0)) {
    site = site->same_bucket;
  }
  return site;
}

static ct_site *add(uint64_t hash, const char *call, void *const *pcs, int depth) {
  ct_site fresh = {.hash = hash, .call = call, .depth = depth};
  memcpy(fresh.pcs, pcs, depth * sizeof *pcs);
  // Before our lock: the loader calls malloc with its own held. The names stay valid, because a
  // library that is on this thread's stack cannot be unloaded.
  dl_iterate_phdr(locate, &fresh);

  pthread_mutex_lock(&lock);
  ct_site *site = find(hash, pcs, depth);
  if (site == NULL && (site = keep(sizeof *site)) != NULL) {
    *site = fresh;
    for (int i = 0; i < depth; i++) {
      site->libraries[i] = fresh.libraries[i] != NULL ? keep_name(fresh.libraries[i]) : NULL;
    }
    site->older = newest;
    site->same_bucket = buckets[hash % BUCKETS];
    __atomic_store_n(&buckets[hash % BUCKETS], site, __ATOMIC_RELEASE);
    __atomic_store_n(&newest, site, __ATOMIC_RELEASE);
  }
  pthread_mutex_unlock(&lock);
  return site;
}

// The unwinder allocates with its own lock held, so its calls cannot be unwound.
static uintptr_t unwinder_start, unwinder_size;

static int find_unwinder(struct dl_phdr_info *library, size_t size, void *arg) {
  (void)size, (void)arg;
  for (int n = 0; n < library->dlpi_phnum && strstr(library->dlpi_name, "libgcc_s") != NULL; n++) {
    const ElfW(Phdr) *segment = &library->dlpi_phdr[n];
    if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X)) {
      unwinder_start = library->dlpi_addr + segment->p_vaddr;
      unwinder_size = segment->p_memsz;
    }
  }
  return 0;
}

ct_site *ct_site_here(const char *call, void *caller) {
  void *all[OWN_FRAMES + CT_DEPTH], **pcs = all;
  int depth = (uintptr_t)caller - unwinder_start < unwinder_size
                  ? 0
                  : backtrace(all, OWN_FRAMES + CT_DEPTH);
  while (depth > 0 && *pcs != caller) {
    pcs++, depth--;
  }
  if (depth == 0) { // the unwinder did not get that far
    pcs = &caller, depth = 1;
  }
  depth = depth < CT_DEPTH ? depth : CT_DEPTH;
  uint64_t hash = (uintptr_t)call + (LOAD(unloads) << 48);
  for (int i = 0; i < depth; i++) {
    hash = (hash ^ (uintptr_t)pcs[i]) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 32;
  }
  ct_site *site = find(hash, pcs, depth);
  return site != NULL ? site : add(hash, call, pcs, depth);
}

// A forked child may have copied a lock that is held, so it records nothing.
static void after_fork(void) { ct_objects_on = ct_heap_on = 0; }

static void prepare(void) {
  void *pc;
  backtrace(&pc, 1); // the first call loads the unwinder
  dl_iterate_phdr(find_unwinder, NULL);
  pthread_atfork(NULL, NULL, after_fork);
}

uint64_t ct_switch(int objects, int heap) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, prepare);
  ct_inside = 1;
  // Releases are not seen while it is off, so what was recorded would go stale.
  if (__atomic_exchange_n(&ct_objects_on, objects, __ATOMIC_SEQ_CST) && !objects) {
    ct_forget_descriptors();
    ct_forget_mappings();
  }
  if (__atomic_exchange_n(&ct_heap_on, heap, __ATOMIC_SEQ_CST) && !heap) {
    ct_forget_heap();
  }
  uint64_t serial = ct_mapping_serial();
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

#else

// Go calls none of these, but refers to them.
int ct_heap_is_glibcs(void) { return 0; }
uint64_t ct_switch(int objects, int heap) { return 0; }
ct_site *ct_descriptor_site(int fd) { return NULL; }
size_t ct_copy_mappings(ct_mapping *to, size_t room) { return 0; }
ct_site *ct_newest_site(void) { return NULL; }
void ct_site_counts(const ct_site *site, int64_t *blocks, int64_t *bytes) {}
int64_t ct_older_freed(void) { return 0; }
size_t ct_table_bytes(void) { return 0; }
char *ct_demangle(const char *name) { return NULL; }

#endif
