//go:build linux && !asan && !msan && !tenure_posix

// Where files, shared memory and semaphores were made. Their names outlive any descriptor.

#include "internal.h"

#if CT_WORKS

#include <fcntl.h>
#include <limits.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

// The kernel says what is still there, so this need only find a site for it. A later file may take
// the slot of an earlier one, which is then reported without its stack.
enum { SLOTS = 1 << 12 };
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct file {
  uint64_t device, inode, era;
  ct_site *site;
} files[SLOTS];
static uint64_t era; // advances when recording stops

void ct_note_file(uint64_t device, uint64_t inode, ct_site *site) {
  pthread_mutex_lock(&lock);
  files[(device + inode) % SLOTS] = (struct file){device, inode, era, site};
  pthread_mutex_unlock(&lock);
}

ct_site *ct_file_site(uint64_t device, uint64_t inode) {
  pthread_mutex_lock(&lock);
  struct file f = files[(device + inode) % SLOTS];
  int same = f.device == device && f.inode == inode && f.era == era;
  pthread_mutex_unlock(&lock);
  return same ? f.site : NULL;
}

void ct_forget_files(void) {
  pthread_mutex_lock(&lock);
  era++;
  pthread_mutex_unlock(&lock);
}

static void note_path(const char *path, const char *call, void *caller) {
  struct stat st;
  if (lstat(path, &st) == 0) {
    ct_note_file(st.st_dev, st.st_ino, ct_site_here(call, caller));
  }
}

HOOK int mkdir(const char *path, mode_t mode) {
  int result = NEXT(mkdir)(path, mode);
  if (result == 0) {
    TRACE(ct_objects_on, note_path(path, __func__, CALLER));
  }
  return result;
}

HOOK char *mkdtemp(char *name) {
  char *path = NEXT(mkdtemp)(name);
  if (path != NULL) {
    TRACE(ct_objects_on, note_path(path, __func__, CALLER));
  }
  return path;
}

HOOK sem_t *sem_open(const char *name, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
  unsigned value = flags & O_CREAT ? va_arg(rest, unsigned) : 0;
  va_end(rest);
  char path[PATH_MAX];
  int is_new = 0;
  TRACE(ct_objects_on, snprintf(path, sizeof path, "/dev/shm/sem.%s", name + strspn(name, "/"));
        is_new = access(path, F_OK) != 0);
  sem_t *semaphore = NEXT(sem_open)(name, flags, mode, value);
  if (is_new && semaphore != SEM_FAILED) {
    TRACE(ct_objects_on, note_path(path, __func__, CALLER));
  }
  return semaphore;
}

HOOK int shmget(key_t key, size_t size, int flags) {
  int id = NEXT(shmget)(key, size, flags);
  if (id >= 0 && (key == IPC_PRIVATE || (flags & IPC_CREAT))) {
    TRACE(ct_objects_on, ct_note_file(CT_SYSV_DEVICE, id, ct_site_here(__func__, CALLER)));
  }
  return id;
}

#endif
