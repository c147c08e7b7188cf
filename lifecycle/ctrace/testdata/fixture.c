// A library that leaks in every way, and in some ways only seems to. It is built without
// optimisation, so that each function keeps its frame.

#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile kept;

static void hidden_allocator(int kind) {
  void *p = NULL;
  kept = kind == 0   ? malloc(24)
         : kind == 1 ? calloc(3, 8)
         : kind == 2 ? realloc(malloc(1), 24)
         : kind == 3 ? reallocarray(p, 3, 8)
         : kind == 4 ? aligned_alloc(8, 24)
         : kind == 5 ? memalign(64, 24)
         : kind == 6 ? valloc(24)
         : kind == 7 ? strdup("twenty-three characters")
                     : (posix_memalign(&p, 64, 24), p);
}

int leak_block(int kind) { return hidden_allocator(kind), 0; }

static void *in_thread(void *arg) { return hidden_allocator(0), arg; }

int leak_in_thread(int unused) {
  pthread_t thread;
  return pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL);
}

int fill_cache(int slots) {
  static void *cache[2000];
  static int next;
  free(cache[next % slots]);
  cache[next++ % slots] = malloc(100);
  return 0;
}

// churn holds a number of blocks that wanders, with a seeded generator.
int churn(int unused) {
  static void *blocks[512];
  static unsigned seed = 1;
  for (int n = 0; n < 40; n++) {
    void **slot = &blocks[rand_r(&seed) % 512];
    *slot = realloc(*slot, rand_r(&seed) % 3 == 0 ? 0 : rand_r(&seed) % 5000);
  }
  return 0;
}

static int fds[2];

int leak_descriptor(int kind) {
  char name[] = "/tmp/tenure-test-XXXXXX";
  fds[0] = fds[1] = -1;
  switch (kind) {
  case 0:
    return fds[0] = open("/dev/null", O_RDONLY);
  case 1:
    return fds[0] = fileno(fopen("/dev/null", "r"));
  case 2:
    return fds[0] = socket(AF_UNIX, SOCK_STREAM, 0);
  case 3:
    return pipe(fds);
  case 4:
    return fds[0] = dup(2);
  case 5:
    return fds[0] = mkstemp(name), unlink(name);
  case 6:
    snprintf(name, sizeof name, "/tenure-test-%d", getpid());
    return fds[0] = shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600), shm_unlink(name);
  case 7:
    return socketpair(AF_UNIX, SOCK_STREAM, 0, fds);
  case 8:
    return fds[0] = fcntl(2, F_DUPFD, 3);
  case 9:
    return fds[0] = eventfd(0, 0);
  case 10:
    return fds[0] = epoll_create1(0);
  default:
    return fds[0] = dirfd(opendir("/"));
  }
}

int close_descriptors(int unused) { return close(fds[1]), close(fds[0]); }

static char *pages;

// leak_mapping maps three pages, and unmaps the one in the middle.
int leak_mapping(int shared) {
  size_t page = getpagesize();
  pages = mmap(NULL, page, PROT_READ, MAP_ANONYMOUS | (shared ? MAP_SHARED : MAP_PRIVATE), -1, 0);
  pages = mremap(pages, page, 3 * page, MREMAP_MAYMOVE);
  return munmap(pages + page, page);
}

int unmap(int unused) {
  size_t page = getpagesize();
  return munmap(pages, page) || munmap(pages + 2 * page, page);
}

int keeps_dlerror(int unused) {
  void *library = dlopen("/no/such.so", RTLD_NOW);
  close(inotify_init());
  return library == NULL && dlerror() != NULL;
}

int keeps_errno(int unused) {
  errno = EDOM;
  free(malloc(1));
  close(open("/dev/null", O_RDONLY));
  int kept_after_success = errno == EDOM;
  volatile size_t vast = SIZE_MAX;
  return kept_after_success && open("/no/such", O_RDONLY) < 0 && errno == ENOENT &&
         malloc(vast) == NULL && errno == ENOMEM;
}

static void *allocate_until_told(void *stop) {
  while (!__atomic_load_n((int *)stop, __ATOMIC_RELAXED)) {
    free(malloc(1));
    close(dup(2));
  }
  return NULL;
}

// forks returns how many children, forked while another thread was in the hooks, came through.
int forks(int times) {
  int stop = 0, sound = 0;
  pthread_t thread;
  pthread_create(&thread, NULL, allocate_until_told, &stop);
  for (int i = 0; i < times; i++) {
    int status = -1;
    pid_t child = fork();
    if (child == 0) {
      alarm(30);
      for (int n = 0; n < 200; n++) {
        kept = malloc(1);
      }
      _exit(dup(2) < 0);
    }
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    sound += status == 0;
  }
  __atomic_store_n(&stop, 1, __ATOMIC_RELAXED);
  pthread_join(thread, NULL);
  return sound;
}
