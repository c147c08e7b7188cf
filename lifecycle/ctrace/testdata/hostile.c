// Things that real libraries do, and that a hook or an unwinder can trip over.

#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile table;
static int log_fd = -1;

static void *fill_table(void *unused) { return table = malloc(100); }

// The loader holds its lock meanwhile, and the thread allocates while this waits for it.
static __attribute__((constructor)) void start_library(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, fill_table, NULL);
  pthread_join(thread, NULL);
  log_fd = open("/dev/null", O_WRONLY);
}

static __attribute__((destructor)) void end_library(void) {
  free(table);
  close(log_fd);
}

static int lose_under_jit(void) { return malloc(77) != NULL; }

extern void __register_frame(void *), __deregister_frame(void *);

// through_jit calls malloc under machine code that has no unwind table, while other frames are
// registered with libgcc, whose unwinder then allocates with its lock held.
int through_jit(int unused) {
#if defined(__x86_64__)
  // push rbp; xor ebp, ebp; call rdi; pop rbp; ret
  static const unsigned char code[] = {0x55, 0x31, 0xed, 0xff, 0xd7, 0x5d, 0xc3};
#else
  // stp x29, x30, [sp, -16]!; blr x0; ldp x29, x30, [sp], 16; ret
  static const unsigned code[] = {0xa9bf7bfd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif
  static unsigned frames[] = {12, 0, 0x78010001, 0x10, 20, 20, 0x1000, 0, 16, 0, 0};
  char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, code, sizeof code);
  mprotect(page, 4096, PROT_READ | PROT_EXEC);
  __builtin___clear_cache(page, page + sizeof code);
  __register_frame(frames);
  int result = ((int (*)(int (*)(void)))page)(lose_under_jit);
  __deregister_frame(frames);
  munmap(page, 4096);
  return result;
}

static char *reserved;
enum { PART = 1 << 16, PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS };

int reserve(int unused) { return reserved = mmap(NULL, 4 * PART, PROT_NONE, PRIVATE, -1, 0), 0; }
int unreserve(int unused) { return munmap(reserved, 4 * PART); }

int commit(int part) {
  return mmap(reserved + part * PART, PART, PROT_READ, PRIVATE | MAP_FIXED, -1, 0) == MAP_FAILED;
}

static int kept_fd;

// The child of a vfork shares the tracer's tables, but closes and opens descriptors of its own.
int open_then_vfork(int unused) {
  kept_fd = open("/dev/null", O_RDONLY);
  pid_t child = vfork();
  if (child == 0) {
    close(kept_fd);
    dup2(1, kept_fd);
    _exit(0);
  }
  return waitpid(child, NULL, 0) == child;
}

int close_kept(int unused) { return close(kept_fd); }
