// Ways in which C libraries keep memory, and lose it. It is built with optimisation, as they are.

#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <iconv.h>
#include <locale.h>
#include <malloc.h>
#include <netdb.h>
#include <pthread.h>
#include <pwd.h>
#include <regex.h>
#include <semaphore.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// OPAQUE keeps the compiler from seeing that a value is unused.
#define OPAQUE(p) __asm__ volatile("" : : "r"(p) : "memory")

typedef struct node {
  struct node *next;
  char payload[40];
} node;

static __attribute__((noinline)) node *new_node(node *next) {
  node *n = calloc(1, sizeof *n);
  n->next = next;
  OPAQUE(n);
  return n;
}

static node *new_list(int length) {
  node *head = NULL;
  while (length-- > 0) {
    head = new_node(head);
  }
  return head;
}

void *make(void *unused) { return new_list(3); }

void *destroy(void *list) {
  for (node *n = list, *next; n != NULL; n = next) {
    next = n->next;
    free(n);
  }
  return NULL;
}

// These keep what they allocate, until let_go.

static void *volatile global;
static __thread void *volatile local;
static void **volatile older, **volatile large_older, **volatile page;
static pthread_t thread;
static sem_t ready, finish;
static int has_thread, poller;

static void *allocate_older(void *size) { return calloc(1, (size_t)size); }

int prepare(int on_thread) {
  sem_init(&ready, 0, 0);
  sem_init(&finish, 0, 0);
  pthread_create(&thread, NULL, allocate_older, (void *)64);
  pthread_join(thread, (void **)&older);
  large_older = calloc(1, 64 << 20);
  page = mmap(NULL, 1 << 30, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
              -1, 0);
  poller = epoll_create1(0);
  return 0;
}

int unprepare(int unused) {
  free(older);
  free(large_older);
  munmap(page, 1 << 30);
  global = older = large_older = page = NULL;
  thread = 0;
  return close(poller);
}

int keep_in_global(int length) { return global = new_list(length), 0; }
int keep_in_thread_local(int unused) { return local = new_list(3), 0; }
int keep_in_older_block(int unused) { return older[5] = new_list(3), 0; }
int keep_in_large_older_block(int unused) { return large_older[1 << 20] = new_list(3), 0; }
int keep_in_mapping(int unused) { return page[1 << 24] = new_list(3), 0; }
int keep_empty_block(int unused) { return global = malloc(0), 0; }
int keep_tagged(int unused) { return global = (char *)new_list(3) + 1, 0; }
int keep_boxed(int unused) {
  return global = (void *)((uintptr_t)new_list(3) | 0xfffeULL << 48), 0;
}
int keep_by_last_field(int unused) { return global = (char *)malloc(24) + 16, 0; }

int keep_in_sealed_mapping(int unused) {
  page[0] = new_list(3);
  return mprotect(page, 4096, PROT_READ);
}

int keep_in_epoll(int unused) {
  struct epoll_event event = {EPOLLIN, {.ptr = new_list(3)}};
  static int inner;
  if (inner != 0) {
    close(inner);
  }
  if (unused == 0) {
    epoll_ctl(poller, EPOLL_CTL_ADD, inner = epoll_create1(0), &event);
  } else {
    inner = 0;
    destroy(event.data.ptr);
  }
  return 0;
}

int keep_in_libc(int unused) {
  static int calls;
  char name[32];
  snprintf(name, sizeof name, "CTRACE_TEST_%d", calls++);
  setenv(name, "kept", 1);
  time_t now = 0;
  localtime(&now);
  strerror(12345);
  getpwuid(0);
  iconv_close(iconv_open("UTF-16", "ISO-8859-1"));
  setlocale(LC_CTYPE, "C.UTF-8");
  setlocale(LC_CTYPE, "C");
  return 0;
}

static void *hold(void *busy) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  node *held = new_list(3); // It stays in a register.
  sem_post(&ready);
  while ((busy != NULL ? sem_trywait(&finish) : sem_wait(&finish)) != 0) {
    held = busy != NULL ? (destroy(held), new_list(3)) : held;
  }
  return destroy(held);
}

int keep_on_thread(int busy) {
  has_thread = pthread_create(&thread, NULL, hold, busy ? &thread : NULL) == 0;
  return sem_wait(&ready);
}

int keep_in_call(int unused) {
  node *held = new_list(3);
  sem_post(&ready);
  while (sem_wait(&finish) != 0) {
  }
  return destroy(held), 0;
}

int await_call(int unused) { return sem_wait(&ready); }
int end_call(int unused) { return sem_post(&finish); }

void *keep_across_callback(void *callback) {
  node *held = new_list(3);
  ((void (*)(void))callback)();
  return destroy(held);
}

int let_go(int unused) {
  if (has_thread) {
    sem_post(&finish);
    has_thread = pthread_join(thread, NULL);
  }
  return 0;
}

// This is for a benchmark.
int malloc_and_free_1000(int size) {
  for (int i = 0; i < 1000; i++) {
    void *p = malloc(size);
    OPAQUE(p);
    free(p);
  }
  return 0;
}

// These lose it.

int lose_block(int size) {
  void *p = malloc(size);
  OPAQUE(p);
  return 0;
}

int lose_list(int length) { return new_list(length) != NULL; }

int lose_ring(int unused) {
  node *a = calloc(1, sizeof *a);
  a->next = new_node(new_node(a));
  OPAQUE(a);
  return 0;
}

int lose_contents(int unused) {
  void **box = malloc(256);
  for (int i = 0; i < 32; i++) {
    box[i] = i == 0 ? (void *)new_node(NULL) : box[0];
  }
  OPAQUE(box);
  free(box);
  return 0;
}

int lose_under_new_tenant(int unused) {
  lose_contents(0);
  return global = malloc(256), 0;
}

int lose_by_overwriting(int unused) {
  global = new_node(NULL);
  return global = NULL, 0;
}

int lose_beside_dangling(int unused) {
  free(global = new_node(NULL));
  return lose_block(sizeof(node));
}

// What it frees is too large for the quarantine, so the next block of that size takes its place.
int lose_with_dangling(int unused) {
  node *n = new_node(NULL);
  free(n->next = malloc(20000));
  OPAQUE(n);
  return 0;
}

extern void *__libc_malloc(size_t);
extern void __libc_free(void *);

// The only pointer is in a chunk that lies in this thread's cache. That cache has none of the
// smallest chunks, and the heap has many free ones of the given size. So the next request for the
// smallest either fills the cache up, or gets a larger chunk, for which the cache has no room.
int lose_behind_cached_chunk(int size) {
  void **box = __libc_malloc(256), *chunks[64];
  box[4] = new_node(NULL);
  OPAQUE(box);
  for (int i = 0; i < 64; i++) {
    chunks[i] = __libc_malloc(size);
  }
  for (int i = 0; i < 64; i += 2) {
    __libc_free(chunks[i]);
  }
  malloc_trim(0);
  for (int i = 0; i < (size == 1 ? 7 : 100000); i++) {
    if (malloc_usable_size(__libc_malloc(1)) == (size_t)size) {
      break;
    }
  }
  __libc_free(box);
  return 0;
}

// This keeps a block whose chunk's last tenant has left, at its end, the address of the next node.
int point_from_slack(int size) {
  void **last = __libc_malloc(size + 8), *next = __libc_malloc(sizeof(node));
  last[size / 8 - 1] = last[size / 8] = next;
  OPAQUE(last);
  __libc_free(next);
  __libc_free(last);
  return global = malloc(size), 0;
}

int lose_pattern(int unused) {
  regex_t pattern;
  return regcomp(&pattern, "a+(b|c)", REG_EXTENDED);
}

int lose_after_strtok(int unused) {
  char *text = strdup("a b c d e f");
  OPAQUE(strtok(text, " "));
  return 0;
}

static void *lose_locally(void *unused) { return new_node(NULL); }

int lose_with_thread(int unused) {
  pthread_t t;
  pthread_create(&t, NULL, lose_locally, NULL);
  return pthread_join(t, NULL);
}

int lose_addresses(int unused) {
  struct addrinfo *list, hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
  return getaddrinfo("127.0.0.1", "80", &hints, &list);
}

// An engine is one cause, with several kinds of resource under it.

static int engine_fd;
static uintptr_t engine_frame; // is inverted

int lose_engine(int unused) {
  struct {
    int flags, fd;
    void *frame;
    node *bodies;
  } *e = calloc(1, sizeof *e);
  engine_fd = e->fd = open("/dev/null", O_RDONLY);
  e->frame = mmap(NULL, 4096, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  engine_frame = ~(uintptr_t)e->frame;
  e->bodies = new_list(4);
  OPAQUE(e);
  return 0;
}

int lose_directory(int unused) { return engine_fd = dirfd(opendir("/")), 0; }

int tidy_engine(int unused) {
  if (engine_frame != 0) {
    munmap((void *)~engine_frame, 4096);
  }
  engine_frame = 0;
  return close(engine_fd);
}

static pid_t child;

int start_child(int unused) {
  if ((child = fork()) == 0) {
    _exit(0);
  }
  return 0;
}

int reap_child(int unused) { return waitpid(child, NULL, 0); }

// Threads.

static void *nothing(void *unused) { return NULL; }
static void *leave_early(void *unused) { pthread_exit(NULL); }

int start_thread(int exits) {
  return pthread_create(&thread, NULL, exits ? leave_early : nothing, NULL);
}
int join_thread(int unused) { return pthread_join(thread, NULL); }
int detach_thread(int unused) { return pthread_detach(thread); }
