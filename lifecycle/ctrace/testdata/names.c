#include <fcntl.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

static const char *name(void) {
  static char text[64];
  snprintf(text, sizeof text, "/ctrace-names-%d", getpid());
  return text;
}

static sem_t *semaphore;
static int segment;

int make_memory(int unused) { return close(shm_open(name(), O_RDWR | O_CREAT | O_EXCL, 0600)); }
int remove_memory(int unused) { return shm_unlink(name()); }

int make_semaphore(int unused) {
  return (semaphore = sem_open(name(), O_CREAT | O_EXCL, 0600, 0)) == SEM_FAILED;
}
int remove_semaphore(int unused) { return sem_close(semaphore) | sem_unlink(name()); }

int make_segment(int unused) { return (segment = shmget(IPC_PRIVATE, 4096, IPC_CREAT | 0600)) < 0; }
int remove_segment(int unused) { return shmctl(segment, IPC_RMID, NULL); }
