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

// On these, the tracer follows a stack on into Go, and can tell what is reachable.
#if defined(__LP64__) && (defined(__x86_64__) || defined(__aarch64__))
#define CT_KNOWS_GO 1
#else
#define CT_KNOWS_GO 0
#endif

// A frame is a return address. For C it is resolved when it is first seen, since the library may be
// unloaded later.
typedef struct {
  uintptr_t pc, offset;
  const char *library; // is empty for the program, and NULL if it is not known
} ct_frame;

// A stack is the C part or the Go part of a site, innermost first.
typedef struct {
  int depth;
  ct_frame *frames;
} ct_stack;

typedef struct {
  int64_t blocks, bytes;
} __attribute__((aligned(8))) ct_amount;

// A site is one way of reaching a hook. Apart from its counters it never changes or moves.
typedef struct ct_site {
  struct ct_site *older;
  const char *call; // is the function that was hooked
  const ct_stack *in_c, *in_go;
  struct ct_site *started_by; // is where Go had this thread of C started, if that is known
  int by_loader;              // the dynamic loader has called the hook
  ct_amount live;             // is as ct_count_blocks has last found it
  ct_amount older_frees;      // counts the blocks freed here that were never recorded
  size_t collected;           // is one more than the index of its latest ct_collected, if not zero
  uint16_t tally;             // is the index of its ct_tally, if that names it
} ct_site;

// A ct_tally holds the heap profile's estimates for one site.
typedef struct {
  ct_site *site;  // is NULL for all the sites that there was no room for
  size_t samples; // counts those that are live
  double live_blocks, live_bytes, all_blocks, all_bytes;
} ct_tally;

// Everything that is recorded gets a serial from one counter, which only rises.

typedef struct {
  uintptr_t start, size;
  uint64_t serial;
  ct_site *site;
} ct_block;

// A ct_collected counts blocks from one site that finalizers have freed.
typedef struct {
  ct_site *site;
  uint64_t serial;
  int64_t blocks, bytes;
  int64_t roots; // is how many of them Go passed to C, which then freed the rest
} ct_collected;

typedef struct {
  uintptr_t start, end;
  uint64_t serial;
  int private_anonymous;
  ct_site *site;
} ct_mapping;

typedef enum { CT_RUNNING, CT_ENDED, CT_GONE } ct_thread_state;

typedef struct {
  int tid; // is zero until it has started
  ct_thread_state state;
  int detached, is_gos;
  uint64_t serial;
  ct_site *site; // is NULL if nothing was recording
  // Its frames lie below first_frame, and its thread-local storage above.
  uintptr_t first_frame, stack_size;
  // The word there holds its own address, inverted, while the stack has not been put to other use.
  uintptr_t canary;
  uintptr_t arg; // is its argument, until it has started
} ct_thread;

enum { CT_MAX_REGISTERS = 34 };

// How much of the heap is recorded.
typedef enum { CT_NO_HEAP, CT_HEAP, CT_HEAP_AND_OLDER_FREES } ct_heap_level;

// Where the tracer does not work, Go refers to its functions but calls none, so they may be missing.
#if CT_WORKS
#define FOR_GO
#else
#define FOR_GO __attribute__((weak))
#endif

// Each ct_copy function returns how many there are, which may be more than room.
FOR_GO int ct_heap_is_glibcs(void);
FOR_GO void ct_leave_low_heap(void);
FOR_GO uintptr_t ct_return_into_go(void);
FOR_GO void ct_learn_go(uintptr_t return_address, const uintptr_t finalizer_code[4]);
FOR_GO uint64_t ct_switch(int objects, ct_heap_level heap);
FOR_GO size_t ct_table_bytes(void);
FOR_GO char *ct_demangle(const char *name);

FOR_GO ct_site *ct_newest_site(void);
// ct_count_blocks sets the field live of every site. Only one thread at a time may call it.
FOR_GO void ct_count_blocks(void);
FOR_GO ct_amount ct_older_frees(const ct_site *site);
FOR_GO ct_site *ct_descriptor_site(int fd);
FOR_GO ct_site *ct_file_site(uint64_t device, uint64_t inode);
FOR_GO ct_site *ct_only_launcher(uint64_t since);
FOR_GO size_t ct_copy_mappings(ct_mapping *to, size_t room, int gos);
FOR_GO size_t ct_copy_threads(ct_thread *to, size_t room);
FOR_GO int ct_read_registers(int tid, uintptr_t to[CT_MAX_REGISTERS], uintptr_t *sp);

FOR_GO size_t ct_copy_blocks(ct_block *to, size_t room, uint64_t since);
FOR_GO size_t ct_copy_collected(ct_collected *to, size_t room);
// ct_take_block removes the block at start, if it has that serial or that is zero, and returns it.
FOR_GO ct_block ct_take_block(uintptr_t start, uint64_t serial);
FOR_GO int64_t ct_live_bytes(void);
FOR_GO uintptr_t ct_prepare_heap_walk(uintptr_t *program_break);
// The tracer keeps its records in slabs of this size. The slab before zero is the newest.
enum { CT_SLAB = 1 << 18 };
FOR_GO uintptr_t ct_slab_before(uintptr_t slab);
FOR_GO uintptr_t ct_stack_end(void);
FOR_GO uintptr_t ct_libc_data(void);

FOR_GO void ct_set_sample_rate(size_t rate, uint64_t seed);
FOR_GO size_t ct_copy_tallies(ct_tally *to, size_t room);
FOR_GO uintptr_t ct_sample_tables(size_t *size);
// ct_heap_totals asks glibc for the bytes in use and those that are free, and reports if it could.
FOR_GO int ct_heap_totals(size_t *in_use, size_t *kept);

// System V segments are listed among the files, under this device and their id.
#define CT_SYSV_DEVICE 0xffffffffULL

#endif
