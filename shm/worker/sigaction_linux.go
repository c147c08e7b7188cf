package worker

import "syscall"

const sysSigaction = syscall.SYS_RT_SIGACTION
