#include <fcntl.h>

static __attribute__((noinline)) int open_in_engine(void) {
  return open("/dev/zero", O_RDONLY) + 1;
}

// A cold function lies in a section of its own, which has no exported name.
static __attribute__((noinline, cold)) int rarely_called(void) {
  volatile int fd = open_in_engine();
  return fd * 3 + 1;
}

int engine_start(void) { return rarely_called() + 1; }
