//go:build linux && !asan && !msan && !tenure_posix

// The calls that start processes. Some give no pid, and an orphan does not say who launched it. So
// all that is kept is the latest site, which is of use if a check has seen no other.

#include "internal.h"

#if CT_WORKS

#include <spawn.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ct_site *latest;
static uint64_t latest_serial, other_serial; // The second is that of the last launch elsewhere.

void ct_note_launch(ct_site *site) {
  pthread_mutex_lock(&lock);
  if (site != latest) {
    other_serial = latest_serial;
  }
  latest = site;
  latest_serial = NEXT_SERIAL();
  pthread_mutex_unlock(&lock);
}

ct_site *ct_only_launcher(uint64_t since) {
  pthread_mutex_lock(&lock);
  ct_site *site = other_serial <= since && since < latest_serial ? latest : NULL;
  pthread_mutex_unlock(&lock);
  return site;
}

#define LAUNCHER(type, name, params, args)                                                         \
  HOOK type name params {                                                                          \
    TRACE(ct_objects_on, ct_note_launch(ct_site_here(#name, CALLER)));                             \
    return NEXT(name) args;                                                                        \
  }

#define SPAWNER(name)                                                                              \
  LAUNCHER(int, name,                                                                              \
           (pid_t * pid, const char *file, const posix_spawn_file_actions_t *actions,              \
            const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]),          \
           (pid, file, actions, attributes, argv, envp))

LAUNCHER(pid_t, fork, (void), ())
LAUNCHER(int, system, (const char *command), (command))
SPAWNER(posix_spawn)
SPAWNER(posix_spawnp)

#endif
