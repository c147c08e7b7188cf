package slowstart

import "syscall"

func init() {
	for _, hang := syscall.Getenv(Var); hang; {
		_ = syscall.Nanosleep(&syscall.Timespec{Sec: 3600}, nil)
	}
}
