//go:build linux && !asan && !msan && !tenure_posix

// Reading the registers of another thread, which may hold the only pointer to a block.

#include "internal.h"

#if CT_WORKS && CT_KNOWS_GO

#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

// Libraries often block every signal on their threads. But glibc lets nobody block the one through
// which it spreads setuid, and its own handler ignores any that tgkill has not sent.
enum { SETXID_SIGNAL = 33, MASK_SIZE = 8 };

// This is the kernel's struct sigaction. glibc's function refuses that signal.
typedef struct {
  void (*handler)(int, siginfo_t *, void *);
  unsigned long flags, restorer, mask;
} action;

static action glibcs;
static int wanted; // is the thread that may answer, or zero
static sem_t answered;
static uintptr_t answer[CT_MAX_REGISTERS], answer_sp;

static void handle(int signal, siginfo_t *info, void *context) {
  if (info->si_code != SI_QUEUE) {
    glibcs.handler(signal, info, context);
    return;
  }
  int saved_errno = errno, self = syscall(SYS_gettid);
  if (__atomic_compare_exchange_n(&wanted, &self, 0, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
    const mcontext_t *state = &((const ucontext_t *)context)->uc_mcontext;
#ifdef __x86_64__
    memcpy(answer, state->gregs, REG_RIP * sizeof(uintptr_t));
    answer_sp = state->gregs[REG_RSP];
#else
    memcpy(answer, state->regs, sizeof state->regs);
    answer_sp = state->sp;
#endif
    sem_post(&answered);
  }
  errno = saved_errno;
}

static int await_answer(void) {
  struct timespec until;
  clock_gettime(CLOCK_REALTIME, &until);
  until.tv_sec += 2;
  while (sem_timedwait(&answered, &until) != 0) {
    if (errno != EINTR && __atomic_exchange_n(&wanted, 0, __ATOMIC_SEQ_CST) != 0) {
      return 0; // Otherwise the handler has begun, and will soon be done.
    }
  }
  return 1;
}

// Go calls this for one thread at a time.
int ct_read_registers(int tid, uintptr_t to[CT_MAX_REGISTERS], uintptr_t *sp) {
  action ours;
  if (syscall(SYS_rt_sigaction, SETXID_SIGNAL, NULL, &ours, MASK_SIZE) != 0 ||
      !(ours.flags & SA_SIGINFO)) {
    return 0;
  }
  glibcs = ours;
  ours.handler = handle;
  ours.flags |= SA_ONSTACK | SA_RESTART;
  sem_init(&answered, 0, 0);
  __atomic_store_n(&wanted, tid, __ATOMIC_SEQ_CST);
  syscall(SYS_rt_sigaction, SETXID_SIGNAL, &ours, NULL, MASK_SIZE);
  siginfo_t info = {.si_signo = SETXID_SIGNAL, .si_code = SI_QUEUE};
  int read =
      syscall(SYS_rt_tgsigqueueinfo, getpid(), tid, SETXID_SIGNAL, &info) == 0 && await_answer();
  syscall(SYS_rt_sigaction, SETXID_SIGNAL, &glibcs, NULL, MASK_SIZE);
  memcpy(to, answer, sizeof answer);
  *sp = answer_sp;
  explicit_bzero(answer, sizeof answer); // The next search would find it.
  return read;
}

#elif CT_WORKS

int ct_read_registers(int tid, uintptr_t to[CT_MAX_REGISTERS], uintptr_t *sp) {
  return (void)tid, (void)to, (void)sp, 0;
}

#endif
