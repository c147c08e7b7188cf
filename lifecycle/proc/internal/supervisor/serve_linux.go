package supervisor

import (
	"sync"
	"syscall"
	"unsafe"
)

func init() {
	if value, ok := syscall.Getenv(EnvVar); ok {
		if fd, ok := parse(value); ok && startedByOwner(fd) {
			Serve(fd)
			syscall.Exit(0)
		}
		// Running the program instead could start a chain of copies.
		_, _ = syscall.Write(2, []byte(EnvVar+" is for Tenure's own use; unset it\n"))
		syscall.Exit(2)
	}
}

// startedByOwner reports whether the parent is at the other end of fd, and has
// the same rights. A set-uid program must not run commands for whoever asks.
func startedByOwner(fd int) bool {
	peer, err := syscall.GetsockoptUcred(fd, syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	// Many versions of gVisor name the caller as every socket's peer.
	return err == nil && (int(peer.Pid) == syscall.Getppid() || int(peer.Pid) == syscall.Getpid()) && !Privileged()
}

// A tree is the command and its descendants. mu is held to signal and to reap,
// so that no child's id is reused between being listed and being signalled.
type tree struct {
	control int
	group   int // is the command's process group, if it leads one

	mu      sync.Mutex
	report  Report
	reaped  bool
	ending  bool // says that Terminate has come
	killing bool
}

// Serve runs the command that the owner sends over control, and returns when its
// tree has ended. The calling thread must live until then.
func Serve(control int) {
	owner := watchParent()
	spec, ok := readSpec(control)
	if !ok {
		return // The owner is gone.
	}
	t := &tree{control: control}
	pid, err := start(control, spec)
	errno, _ := err.(syscall.Errno) //nolint:errorlint // package syscall does not wrap
	t.report = Report{PID: int32(pid), Errno: int32(errno)}
	t.send()
	if err != nil {
		return
	}
	if spec.Attr.Setsid || spec.Attr.Pgid == 0 {
		t.group = pid
	}
	order := nextOrder(control, owner)
	t.obey(order)
	go func() {
		for order != Kill {
			order = nextOrder(control, owner)
			t.obey(order)
		}
		// The death of a child that is being traced is told only to its tracer.
		for pause := (syscall.Timespec{Nsec: 50e6}); ; t.obey(Kill) {
			_ = syscall.Nanosleep(&pause, nil)
		}
	}()
	for t.reap() {
		awaitExit()
	}
}

func readSpec(control int) (spec *Spec, ok bool) {
	head, size := codec{buf: make([]byte, numberSize), reading: true}, 0
	if !readFull(control, head.buf) {
		return nil, false
	}
	number(&head, &size)
	body := codec{buf: make([]byte, size), reading: true}
	if !readFull(control, body.buf) {
		return nil, false
	}
	spec = new(Spec)
	spec.code(&body)
	return spec, true
}

func start(control int, spec *Spec) (pid int, err error) {
	const setChildSubreaper = 36
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, setChildSubreaper, 1, 0); errno != 0 {
		return 0, errno
	}
	name := []byte(Name + "\x00") // This keeps killall on the program's name from this process.
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_NAME, uintptr(unsafe.Pointer(&name[0])), 0)
	ignoreSignals()
	for _, fd := range append(spec.Spare, control) {
		syscall.CloseOnExec(fd)
	}
	files := make([]uintptr, len(spec.Files))
	for i, fd := range spec.Files {
		files[i] = uintptr(fd)
	}
	pid, err = syscall.ForkExec(spec.Path, spec.Args, &syscall.ProcAttr{Dir: spec.Dir, Env: spec.Env, Files: files, Sys: &spec.Attr})

	// A pipe must reach its end when the command closes it.
	for _, fd := range append(spec.Files, spec.Spare...) {
		if fd >= 0 {
			_ = syscall.Close(fd)
		}
	}
	return pid, err
}

func (t *tree) send() {
	// If the owner is gone there is nobody to tell.
	_ = syscall.Sendto(t.control, t.report.Bytes(), syscall.MSG_NOSIGNAL, nil)
}

func (t *tree) obey(order Order) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if order == Proceed {
		return
	}
	t.report.Asked = t.report.Asked || !t.reaped && !hasExited(int(t.report.PID))
	if order == Kill {
		t.killing = true
		t.killChildren()
	} else if !t.ending {
		t.ending = true
		t.terminate()
	}
}

// terminate signals the group in one step, which a fork cannot outrun, and then
// those who have left it. A stopped process sees SIGTERM only once continued.
func (t *tree) terminate() {
	var targets []int
	grouped := t.group != 0 && !t.reaped
	if grouped {
		targets = append(targets, -t.group)
	}
	pids := children("self")
	for i := 0; i < len(pids); i++ {
		if group, _ := syscall.Getpgid(pids[i]); !grouped || group != t.group {
			targets = append(targets, pids[i])
		}
		pids = append(pids, children(format(pids[i]))...)
	}
	for _, target := range targets {
		_ = syscall.Kill(target, syscall.SIGTERM)
		_ = syscall.Kill(target, syscall.SIGCONT)
	}
}

// killChildren kills one generation. Each death makes orphans, who become the
// next. If only those are left whom this user may not signal, it gives up.
func (t *tree) killChildren() {
	if t.group != 0 && !t.reaped {
		_ = syscall.Kill(-t.group, syscall.SIGKILL)
	}
	refused := 0
	pids := children("self")
	for _, pid := range pids {
		if syscall.Kill(pid, syscall.SIGKILL) == syscall.EPERM && !hasExited(pid) {
			refused++
		}
	}
	if refused > 0 && refused == len(pids) {
		t.report.Unkillable = int32(pids[0])
		t.send()
		syscall.Exit(0)
	}
}

// reap takes every exit status that is ready, and reports whether children remain.
func (t *tree) reap() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WALL, nil)
		switch {
		case err == syscall.EINTR:
		case err != nil:
			t.send()
			return false
		case pid == int(t.report.PID) && !t.reaped:
			// After Terminate, the others keep their grace period.
			t.reaped, t.report.Status, t.killing = true, status, t.killing || !t.ending
		case pid == 0:
			if t.killing {
				t.killChildren()
			}
			return true
		}
	}
}
