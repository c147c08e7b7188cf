// Stands in for an allocator such as jemalloc, when preloaded.

#include <stddef.h>

extern void *__libc_malloc(size_t);

void *malloc(size_t size) { return __libc_malloc(size); }
