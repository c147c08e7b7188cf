package worker

import "syscall"

const sysSigaction = syscall.SYS_SIGACTION
