#ifndef TENURE_CTRACE_H
#define TENURE_CTRACE_H

#define _GNU_SOURCE
#undef _FORTIFY_SOURCE   // its inline wrappers would clash with the hooks
#undef _FILE_OFFSET_BITS // it would rename open to open64
#undef _TIME_BITS
#include <stdint.h>
#include <stdlib.h>

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(memory_sanitizer) ||                         \
    __has_feature(thread_sanitizer)
#define CT_SANITIZED
#endif
#endif
#if defined(__GLIBC__) && !defined(CT_SANITIZED) && !defined(__SANITIZE_ADDRESS__) &&              \
    !defined(__SANITIZE_THREAD__)
#define CT_WORKS 1
#else
#define CT_WORKS 0
#endif

enum { CT_DEPTH = 16 };

// A site is one call stack. Apart from its counters it never changes or moves.
typedef struct ct_site {
  struct ct_site *older, *same_bucket;
  uint64_t hash;
  const char *call; // the function that was hooked
  int depth;
  uintptr_t pcs[CT_DEPTH];
  // Resolved when the stack is first seen, since the library may be unloaded later.
  const char *libraries[CT_DEPTH]; // empty for the program, NULL if unknown
  uintptr_t offsets[CT_DEPTH];
  int64_t blocks, bytes;
} ct_site;

typedef struct {
  uintptr_t start, end;
  uint64_t serial;
  int private_anonymous;
  ct_site *site;
} ct_mapping;

// For Go.
int ct_heap_is_glibcs(void);
uint64_t ct_switch(int objects, int heap);
ct_site *ct_descriptor_site(int fd);
size_t ct_copy_mappings(ct_mapping *to, size_t room);
ct_site *ct_newest_site(void);
void ct_site_counts(const ct_site *site, int64_t *blocks, int64_t *bytes);
int64_t ct_older_freed(void);
size_t ct_table_bytes(void);
char *ct_demangle(const char *name);

#endif
