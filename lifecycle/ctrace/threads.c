//go:build linux && !asan && !msan && !tenure_posix

// The calls that start and reap threads. Every thread is recorded, whether or not a check runs,
// because a search for pointers has to know its stack from other memory.

#include "internal.h"

#if CT_WORKS

#include <semaphore.h>
#include <sys/syscall.h>
#include <unistd.h>

THREAD_LOCAL int ct_on_c_thread;
THREAD_LOCAL ct_site *ct_started_by;
static THREAD_LOCAL uintptr_t canary;

// A record outlives its thread, until another is given the same stack, and so the same pthread_t.
typedef struct record {
  struct record *next;
  pthread_t id;
  ct_thread thread;
  void *(*start)(void *);
  sem_t listed; // holds the thread back until its creator is done with the record
} record;

enum { BUCKETS = 1021 };
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static record *buckets[BUCKETS], *spare;

static record **find(pthread_t id) {
  record **at = &buckets[(uintptr_t)id % BUCKETS];
  while (*at != NULL && !pthread_equal((*at)->id, id)) {
    at = &(*at)->next;
  }
  return at;
}

size_t ct_copy_threads(ct_thread *to, size_t room) {
  size_t n = 0;
  pthread_mutex_lock(&lock);
  for (int i = 0; i < BUCKETS; i++) {
    for (const record *r = buckets[i]; r != NULL; r = r->next) {
      if (n++ < room) {
        to[n - 1] = r->thread;
      }
    }
  }
  pthread_mutex_unlock(&lock);
  return n;
}

// A key's destructor runs however a thread ends, by pthread_exit or cancellation too.
static pthread_key_t ending;

static void ended(void *arg) {
  ct_thread *t = &((record *)arg)->thread;
  if (LOAD(ct_usable)) {
    pthread_mutex_lock(&lock);
    t->state = t->detached ? CT_GONE : CT_ENDED;
    pthread_mutex_unlock(&lock);
  }
}

static void make_key(void) { pthread_key_create(&ending, ended); }

__attribute__((noinline)) void *ct_run_thread(void *(*start)(void *), void *arg) {
  void *volatile result = start(arg); // This keeps it from being a tail call.
  return result;
}

static void *first_frame(void *arg) {
  record *r = arg;
  int cancel_state; // sem_wait is a cancellation point, which the thread does not expect so soon.
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  while (sem_wait(&r->listed) != 0) {
  }
  ct_inside = 1;
  pthread_setspecific(ending, r);
  ct_inside = 0;
  canary = ~(uintptr_t)&canary;
  ct_on_c_thread = !r->thread.is_gos;
  ct_site *site = r->thread.site;
  ct_started_by = site != NULL && site->started_by != NULL ? site->started_by : site;

  pthread_mutex_lock(&lock);
  r->thread.tid = syscall(SYS_gettid);
  r->thread.first_frame = (uintptr_t)__builtin_frame_address(0);
  r->thread.canary = (uintptr_t)&canary;
  void *(*start)(void *) = r->start;
  arg = (void *)r->thread.arg;
  r->thread.arg = 0; // From here on it is the thread's to keep or to lose.
  pthread_mutex_unlock(&lock);
  pthread_setcancelstate(cancel_state, NULL);
  return ct_run_thread(start, arg);
}

static record *new_record(const pthread_attr_t *attr, void *caller) {
  extern char _cgo_try_pthread_create[] __attribute__((weak));
  ct_thread t = {.is_gos = CALLED_BY(caller, _cgo_try_pthread_create), .serial = NEXT_SERIAL()};
  pthread_attr_t defaults;
  pthread_attr_init(&defaults);
  size_t size = 0;
  pthread_attr_getstacksize(attr != NULL ? attr : &defaults, &size);
  pthread_attr_getdetachstate(attr != NULL ? attr : &defaults, &t.detached);
  pthread_attr_destroy(&defaults);
  t.stack_size = size;
  t.detached = t.detached == PTHREAD_CREATE_DETACHED;
  if (!t.is_gos) {
    TRACE(ct_objects_on, t.site = ct_site_here("pthread_create", caller));
  }
  if (!t.is_gos && t.site == NULL) { // In the heap profile, too, its stacks go on into Go.
    TRACE(ct_heap_mode, t.site = ct_sampled_site_here("pthread_create", caller));
  }

  pthread_mutex_lock(&lock);
  record *r = spare;
  spare = r != NULL ? r->next : NULL;
  pthread_mutex_unlock(&lock);
  if (r != NULL || (r = ct_keep(sizeof *r)) != NULL) {
    *r = (record){.thread = t};
    sem_init(&r->listed, 0, 0);
  }
  return r;
}

HOOK int pthread_create(pthread_t *id, const pthread_attr_t *attr, void *(*start)(void *),
                        void *arg) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  record *r = LOAD(ct_usable) ? new_record(attr, CALLER) : NULL;
  if (r == NULL) {
    return NEXT(pthread_create)(id, attr, start, arg);
  }
  pthread_once(&once, make_key);
  r->start = start;
  r->thread.arg = (uintptr_t)arg;
  int was_inside = ct_inside;
  ct_inside = 1; // What glibc allocates for a thread is part of that thread.
  int failure = NEXT(pthread_create)(id, attr, first_frame, r);
  ct_inside = was_inside;

  pthread_mutex_lock(&lock);
  record *unused = r;
  if (failure == 0) {
    record **at = find(r->id = *id);
    unused = *at;
    r->next = unused != NULL ? unused->next : NULL;
    *at = r;
  }
  if (unused != NULL) {
    unused->next = spare;
    spare = unused;
  }
  pthread_mutex_unlock(&lock);
  if (failure == 0) {
    sem_post(&r->listed);
  }
  return failure;
}

// serial_of is called first, because once a thread is reaped its pthread_t may be another's.
static uint64_t serial_of(pthread_t id) {
  if (!LOAD(ct_usable)) {
    return 0;
  }
  pthread_mutex_lock(&lock);
  const record *r = *find(id);
  uint64_t serial = r != NULL ? r->thread.serial : 0;
  pthread_mutex_unlock(&lock);
  return serial;
}

static int reaped(int failure, pthread_t id, uint64_t serial) {
  if (failure == 0 && serial != 0) {
    pthread_mutex_lock(&lock);
    ct_thread *t = &(*find(id))->thread;
    if (t->serial == serial) {
      t->detached = 1;
      t->state = t->state == CT_RUNNING ? CT_RUNNING : CT_GONE;
    }
    pthread_mutex_unlock(&lock);
  }
  return failure;
}

#define REAPER(name, params, args)                                                                 \
  HOOK int name params {                                                                           \
    uint64_t serial = serial_of(id);                                                               \
    return reaped(NEXT(name) args, id, serial);                                                    \
  }

REAPER(pthread_detach, (pthread_t id), (id))
REAPER(pthread_join, (pthread_t id, void **result), (id, result))
REAPER(pthread_tryjoin_np, (pthread_t id, void **result), (id, result))
REAPER(pthread_timedjoin_np, (pthread_t id, void **result, const struct timespec *until),
       (id, result, until))
#if __GLIBC_PREREQ(2, 31)
REAPER(pthread_clockjoin_np,
       (pthread_t id, void **result, clockid_t clock, const struct timespec *until),
       (id, result, clock, until))
#endif

#endif
