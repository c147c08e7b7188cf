package syscall

import (
	"runtime"
	"unsafe"
)

// TenureSettings is taken out of the environment before any other package can copy that.
var TenureSettings = func() string {
	const variable = "TENURE_AGENT"
	settings, _ := Getenv(variable)
	Unsetenv(variable)
	return settings
}()

// A TenureInterest says which hooks a system call has. P and Q are the numbers, from one, of the
// arguments that they read memory through.
type TenureInterest struct {
	Before, After bool
	P, Q          int
}

// These are set while the program initialises.
var (
	TenureInterests [512]TenureInterest
	TenureBefore    func(trap, a1, a2 uintptr)
	TenureAfter     func(trap uintptr, args [6]uintptr, result uintptr, p, q unsafe.Pointer)
	TenureLaunch    func(start func() (pid, pidfd int))
)

// A hook may grow the stack, and a pointer that is passed as an integer would not move with it.
// So a call that takes a pointer has no hook before it, and these two never grow it themselves.

//go:nosplit
//go:norace
func tenureBefore(trap, a1, a2 uintptr) {
	if trap < uintptr(len(TenureInterests)) && TenureInterests[trap].Before && runtime.TenureCanCall() {
		TenureBefore(trap, a1, a2)
	}
}

//go:nosplit
//go:norace
//go:nocheckptr
func tenureAfter(trap, a1, a2, a3, a4, a5, a6, result uintptr, err Errno) {
	if err != 0 || trap >= uintptr(len(TenureInterests)) || !TenureInterests[trap].After || !runtime.TenureCanCall() {
		return
	}
	from := [...]uintptr{0, a1, a2, a3, a4, a5, a6, 0}
	p, q := from[TenureInterests[trap].P&7], from[TenureInterests[trap].Q&7]
	TenureAfter(trap, [6]uintptr{a1, a2, a3, a4, a5, a6}, result, *(*unsafe.Pointer)(unsafe.Pointer(&p)), *(*unsafe.Pointer)(unsafe.Pointer(&q)))
}

// TenureFcntl is for the calls of fcntl that the standard library makes through the runtime.
func TenureFcntl(fd, command, result int) {
	tenureAfter(SYS_FCNTL, uintptr(fd), uintptr(command), 0, 0, 0, 0, uintptr(result), 0)
}

func forkExec(argv0 string, argv []string, attr *ProcAttr) (pid int, err error) {
	if TenureLaunch == nil {
		return tenureForkExec(argv0, argv, attr)
	}
	TenureLaunch(func() (int, int) {
		pid, err = tenureForkExec(argv0, argv, attr)
		if err == nil && attr != nil && attr.Sys != nil && attr.Sys.PidFD != nil {
			return pid, *attr.Sys.PidFD
		}
		return pid, -1
	})
	return pid, err
}
