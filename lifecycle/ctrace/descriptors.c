//go:build linux && !asan && !msan && !tenure_posix

// The calls that make descriptors. libc's inner calls, such as from fopen to open, do not pass
// through here, so every entry point needs a hook of its own.

#include "internal.h"

#if CT_WORKS

#include <dirent.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <unistd.h>

// The file is kept too, because Go closes and reuses numbers without calling libc.
typedef struct {
  ct_site *site;
  dev_t device;
  ino_t inode;
} record;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static record *records; // by descriptor
static size_t room;

static void set(int fd, ct_site *site) {
  struct stat st = {0};
  if (!ct_in_own_process() || (site != NULL && fstat(fd, &st) != 0)) {
    return;
  }
  if (S_ISREG(st.st_mode) && st.st_size == 0) {
    ct_note_file(st.st_dev, st.st_ino, site);
  }
  pthread_mutex_lock(&lock);
  if (site != NULL) {
    ct_grow((void **)&records, &room, (size_t)fd + 1, sizeof *records);
  }
  if ((size_t)fd < room) {
    records[fd] = (record){site, st.st_dev, st.st_ino};
  }
  pthread_mutex_unlock(&lock);
}

ct_site *ct_descriptor_site(int fd) {
  ct_inside = 1;
  pthread_mutex_lock(&lock);
  record r = (size_t)fd < room ? records[fd] : (record){0};
  pthread_mutex_unlock(&lock);
  ct_inside = 0;
  struct stat st;
  return fstat(fd, &st) == 0 && st.st_dev == r.device && st.st_ino == r.inode ? r.site : NULL;
}

void ct_forget_descriptors(void) {
  pthread_mutex_lock(&lock);
  if (records != NULL) {
    memset(records, 0, room * sizeof *records);
  }
  pthread_mutex_unlock(&lock);
}

static int opened(int fd, const char *call, void *caller) {
  if (fd >= 0) {
    TRACE(ct_objects_on, set(fd, ct_site_here(call, caller)));
  }
  return fd;
}

#define OPENER(name, params, args)                                                                 \
  HOOK int name params { return opened(NEXT(name) args, #name, CALLER); }

// What _FORTIFY_SOURCE turns open into.
int __open_2(const char *, int), __open64_2(const char *, int);
int __openat_2(int, const char *, int), __openat64_2(int, const char *, int);

OPENER(__open_2, (const char *path, int flags), (path, flags))
OPENER(__open64_2, (const char *path, int flags), (path, flags))
OPENER(__openat_2, (int dir, const char *path, int flags), (dir, path, flags))
OPENER(__openat64_2, (int dir, const char *path, int flags), (dir, path, flags))
OPENER(creat, (const char *path, mode_t mode), (path, mode))
OPENER(creat64, (const char *path, mode_t mode), (path, mode))
OPENER(dup, (int fd), (fd))
OPENER(dup2, (int fd, int to), (fd, to))
OPENER(dup3, (int fd, int to, int flags), (fd, to, flags))
OPENER(socket, (int family, int type, int protocol), (family, type, protocol))
OPENER(accept, (int fd, __SOCKADDR_ARG peer, socklen_t *size), (fd, peer, size))
OPENER(accept4, (int fd, __SOCKADDR_ARG peer, socklen_t *size, int flags), (fd, peer, size, flags))
OPENER(mkstemp, (char *name), (name))
OPENER(mkstemp64, (char *name), (name))
OPENER(mkostemp, (char *name, int flags), (name, flags))
OPENER(mkostemp64, (char *name, int flags), (name, flags))
OPENER(mkstemps, (char *name, int suffix), (name, suffix))
OPENER(mkstemps64, (char *name, int suffix), (name, suffix))
OPENER(mkostemps, (char *name, int suffix, int flags), (name, suffix, flags))
OPENER(mkostemps64, (char *name, int suffix, int flags), (name, suffix, flags))
OPENER(shm_open, (const char *name, int flags, mode_t mode), (name, flags, mode))
OPENER(memfd_create, (const char *name, unsigned flags), (name, flags))
OPENER(eventfd, (unsigned count, int flags), (count, flags))
OPENER(epoll_create, (int size), (size))
OPENER(epoll_create1, (int flags), (flags))
OPENER(timerfd_create, (clockid_t clock, int flags), (clock, flags))
OPENER(signalfd, (int fd, const sigset_t *mask, int flags), (fd, mask, flags))
OPENER(inotify_init, (void), ())
OPENER(inotify_init1, (int flags), (flags))
OPENER(posix_openpt, (int flags), (flags))

// These have a mode only when they may create a file.
#define MODE_OPENER(name, params, args)                                                            \
  HOOK int name params {                                                                           \
    va_list rest;                                                                                  \
    va_start(rest, flags);                                                                         \
    int mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, int) : 0;      \
    va_end(rest);                                                                                  \
    return opened(NEXT(name) args, #name, CALLER);                                                 \
  }

MODE_OPENER(open, (const char *path, int flags, ...), (path, flags, mode))
MODE_OPENER(open64, (const char *path, int flags, ...), (path, flags, mode))
MODE_OPENER(openat, (int dir, const char *path, int flags, ...), (dir, path, flags, mode))
MODE_OPENER(openat64, (int dir, const char *path, int flags, ...), (dir, path, flags, mode))

// As in libc itself, the argument is passed on as a pointer whatever it is.
#define FCNTL(name)                                                                                \
  HOOK int name(int fd, int command, ...) {                                                        \
    va_list rest;                                                                                  \
    va_start(rest, command);                                                                       \
    void *arg = va_arg(rest, void *);                                                              \
    va_end(rest);                                                                                  \
    int result = NEXT(name)(fd, command, arg);                                                     \
    opened(command == F_DUPFD || command == F_DUPFD_CLOEXEC ? result : -1, #name, CALLER);         \
    return result;                                                                                 \
  }

FCNTL(fcntl)
#if __GLIBC_PREREQ(2, 28)
FCNTL(fcntl64)
#endif

#define PAIR_OPENER(name, params, args)                                                            \
  HOOK int name params {                                                                           \
    int result = NEXT(name) args;                                                                  \
    for (int i = 0; i < 2 && result == 0; i++) {                                                   \
      opened(fds[i], #name, CALLER);                                                               \
    }                                                                                              \
    return result;                                                                                 \
  }

PAIR_OPENER(pipe, (int fds[2]), (fds))
PAIR_OPENER(pipe2, (int fds[2], int flags), (fds, flags))
PAIR_OPENER(socketpair, (int family, int type, int protocol, int fds[2]),
            (family, type, protocol, fds))

#define STREAM_OPENER(type, number, name, params, args)                                            \
  HOOK type *name params {                                                                         \
    type *stream = NEXT(name) args;                                                                \
    if (stream != NULL) {                                                                          \
      TRACE(ct_objects_on, set(number(stream), ct_site_here(#name, CALLER)));                      \
    }                                                                                              \
    return stream;                                                                                 \
  }

STREAM_OPENER(FILE, fileno, fopen, (const char *path, const char *how), (path, how))
STREAM_OPENER(FILE, fileno, fopen64, (const char *path, const char *how), (path, how))
STREAM_OPENER(FILE, fileno, freopen, (const char *path, const char *how, FILE *f), (path, how, f))
STREAM_OPENER(FILE, fileno, freopen64, (const char *path, const char *how, FILE *f), (path, how, f))
STREAM_OPENER(FILE, fileno, tmpfile, (void), ())
STREAM_OPENER(FILE, fileno, tmpfile64, (void), ())
STREAM_OPENER(DIR, dirfd, opendir, (const char *path), (path))

HOOK FILE *popen(const char *command, const char *how) {
  FILE *stream = NEXT(popen)(command, how);
  if (stream != NULL) {
    TRACE(ct_objects_on, ct_site *site = ct_site_here(__func__, CALLER); set(fileno(stream), site);
          ct_note_launch(site));
  }
  return stream;
}

// The record goes first: once the number is free, another thread may be given it.
#define CLOSER(name, type, number)                                                                 \
  HOOK int name(type what) {                                                                       \
    TRACE(ct_objects_on, set(number, NULL));                                                       \
    return NEXT(name)(what);                                                                       \
  }

CLOSER(close, int, what)
CLOSER(fclose, FILE *, fileno(what))
CLOSER(pclose, FILE *, fileno(what))

#endif
