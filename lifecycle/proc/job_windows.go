package proc

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"unsafe"

	"go.uber.org/multierr"
	"golang.org/x/sys/windows"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/wait"
	"github.com/tenure/tenure/lifecycle"
)

var (
	kernel32              = windows.NewLazySystemDLL("kernel32.dll")
	getConsoleProcessList = kernel32.NewProc("GetConsoleProcessList")
	isProcessInJob        = kernel32.NewProc("IsProcessInJob")
	// The wrappers of package windows take these two's pointers as integers, which a stack that moves would spoil.
	setInformationJobObject   = kernel32.NewProc("SetInformationJobObject")
	queryInformationJobObject = kernel32.NewProc("QueryInformationJobObject")
	// Package os closes the handle of the first thread, which ResumeThread would need.
	ntResumeProcess = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")
)

// killedCode is the exit code of a process that this package kills. It is what a shell makes of SIGKILL.
const killedCode = 128 + 9

func canSupervise() error { return nil }

// treeFDs counts the job, and the two handles of the command: that of package os, and ours.
func treeFDs(*config) int { return 3 }

// A job holds a tree in a job object, which no member can leave. Nobody else has its handle, so
// the kernel ends them all when this program ends.
type job struct {
	command *os.Process
	pid     int

	mu      sync.Mutex
	handle  windows.Handle   // is zero once the tree has ended
	process windows.Handle   // keeps the command's id from being reused
	dying   []windows.Handle // are the members that were killed
	asked   bool
	killed  bool // says that the whole job has been
	shot    bool // says that the command has been, alone or with the job
}

// copyAttr gives cmd a SysProcAttr that may be changed.
func copyAttr(cmd *exec.Cmd) *syscall.SysProcAttr {
	own := new(syscall.SysProcAttr)
	if cmd.SysProcAttr != nil {
		*own = *cmd.SysProcAttr
	}
	cmd.SysProcAttr = own
	return own
}

// spawn starts the command suspended, so that it is in the job before it can start another.
func (p *Process) spawn(*config, *wait.Event) error {
	cmd, j := p.command.Cmd, new(job)
	if len(cmd.ExtraFiles) > 0 {
		return fmt.Errorf("%w: Windows has no ExtraFiles; use SysProcAttr.AdditionalInheritedHandles", errors.ErrUnsupported)
	}
	attr := copyAttr(cmd)
	staysSuspended := attr.CreationFlags&windows.CREATE_SUSPENDED != 0
	attr.CreationFlags |= windows.CREATE_SUSPENDED | windows.CREATE_NEW_PROCESS_GROUP
	err := j.create()
	if err == nil {
		err = p.command.fork()
	}
	if err != nil {
		return multierr.Append(err, j.close())
	}
	j.command, j.pid = cmd.Process, cmd.Process.Pid
	err = j.admit()
	if err == nil && !staysSuspended {
		err = sys.Call("NtResumeProcess", j.resume)
	}
	if err != nil {
		_ = j.command.Kill() // It has never run.
		_, _ = j.command.Wait()
		return multierr.Append(err, j.close())
	}
	p.guarantee = WholeTree
	p.adopt(j, j.pid)
	go p.watch(j)
	return nil
}

func (j *job) create() error {
	if err := sys.Call("CreateJobObject", func() (err error) { j.handle, err = windows.CreateJobObject(nil, nil); return err }); err != nil {
		return err
	}
	// Without the second flag, a crash would wait for somebody to dismiss a dialog.
	limits := new(windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION)
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | windows.JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION
	return sys.Call("SetInformationJobObject", func() error {
		return callOK(setInformationJobObject.Call(uintptr(j.handle), windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(limits)), unsafe.Sizeof(*limits)))
	})
}

// callOK returns the error of a function that returns a BOOL.
func callOK(ok, _ uintptr, err error) error {
	if uint32(ok) != 0 {
		return nil
	}
	return err
}

// admit puts the command in the job.
func (j *job) admit() error {
	const access = windows.SYNCHRONIZE | windows.PROCESS_SET_QUOTA | windows.PROCESS_TERMINATE | windows.PROCESS_SUSPEND_RESUME
	if err := sys.Call("OpenProcess", func() (err error) { j.process, err = windows.OpenProcess(access, false, uint32(j.pid)); return err }); err != nil {
		return err
	}
	return sys.Call("AssignProcessToJobObject", func() error { return windows.AssignProcessToJobObject(j.handle, j.process) })
}

func (j *job) resume() error {
	if result, _, _ := ntResumeProcess.Call(uintptr(j.process)); uint32(result) != 0 {
		return windows.NTStatus(result).Errno()
	}
	return nil
}

func (j *job) close() (err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, h := range append(j.dying, j.process, j.handle) {
		if h != 0 {
			err = multierr.Append(err, sys.Close(int(h)))
		}
	}
	j.handle, j.process, j.dying = 0, 0, nil
	return err
}

func (j *job) backing() lifecycle.Backing {
	j.mu.Lock()
	defer j.mu.Unlock()
	b := lifecycle.Backing{PIDs: []int{j.pid}}
	if j.handle != 0 {
		b.FDs = []int{int(j.handle), int(j.process)}
	}
	return b
}

func hasExited(process windows.Handle) bool {
	event, _ := windows.WaitForSingleObject(process, 0)
	return event != uint32(windows.WAIT_TIMEOUT)
}

func (j *job) signal(sig syscall.Signal) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case j.handle == 0 || hasExited(j.process):
		return os.ErrProcessDone
	case sig != syscall.SIGKILL:
		return fmt.Errorf("%w: Windows cannot send signal %d (%v) to a process; use os.Kill, or Close", errors.ErrUnsupported, sig, sig)
	}
	err := windows.TerminateProcess(j.process, killedCode)
	if errors.Is(err, windows.ERROR_ACCESS_DENIED) { // It is on its way out already.
		return os.ErrProcessDone
	}
	j.shot = j.shot || err == nil
	return os.NewSyscallError("TerminateProcess", err)
}

// terminate sends Ctrl-Break to the command's console process group. Where that cannot
// arrive there is nothing to wait for.
func (j *job) terminate() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.handle == 0 {
		return
	}
	j.asked = j.asked || !hasExited(j.process)
	if !sharesConsole(j.pid) || windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, uint32(j.pid)) != nil {
		_ = j.killAll() // A later kill meets the same error.
	}
}

// sharesConsole reports whether a process is attached to this program's console. An event
// for any other is lost, though sending it succeeds.
func sharesConsole(pid int) bool {
	for pids := make([]uint32, 64); ; {
		result, _, _ := getConsoleProcessList.Call(uintptr(unsafe.Pointer(&pids[0])), uintptr(len(pids)))
		count := int(uint32(result)) // is zero if there is no console
		if count <= len(pids) {
			return slices.Contains(pids[:count], uint32(pid))
		}
		pids = make([]uint32, 2*count)
	}
}

func (j *job) kill() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.handle == 0 {
		return nil
	}
	j.asked = j.asked || !hasExited(j.process)
	return j.killAll()
}

// killAll ends every member. The job stops listing a process before that has let go of its
// files and ports, so their handles are taken first, to be waited for. j is locked.
func (j *job) killAll() error {
	if !j.killed {
		for _, pid := range j.list() {
			h, err := windows.OpenProcess(windows.SYNCHRONIZE|windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
			if err != nil {
				continue // It has ended.
			}
			var isMember int32 // is zero if the id has passed to another
			if _, _, _ = isProcessInJob.Call(uintptr(h), uintptr(j.handle), uintptr(unsafe.Pointer(&isMember))); isMember != 0 {
				j.dying = append(j.dying, h)
			} else {
				_ = windows.CloseHandle(h) // It was never used.
			}
		}
	}
	j.killed, j.shot = true, true
	return os.NewSyscallError("TerminateJobObject", windows.TerminateJobObject(j.handle, killedCode))
}

// list returns the pids in the job. j is locked.
func (j *job) list() (pids []int) {
	// A JOBOBJECT_BASIC_PROCESS_ID_LIST has two counts of 32 bits, and then a word for each pid.
	const word = unsafe.Sizeof(uintptr(0))
	for room := 64; j.handle != 0; room *= 4 {
		list := make([]uintptr, room)
		err := callOK(queryInformationJobObject.Call(uintptr(j.handle), windows.JobObjectBasicProcessIdList, uintptr(unsafe.Pointer(&list[0])), uintptr(room)*word, 0))
		if counts := (*[2]uint32)(unsafe.Pointer(&list[0])); !errors.Is(err, windows.ERROR_MORE_DATA) {
			for _, pid := range list[8/word:][:counts[1]] {
				pids = append(pids, int(pid))
			}
			break
		}
	}
	return pids
}

// members lists the processes of the tree.
func (p *Process) members() []int {
	j := p.tree.(*job)
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.list()
}

func (j *job) wait() (e exit) {
	state, err := j.command.Wait()
	// The grace period is for the others too: a wrapper script ends at once.
	wait.Poll(0, func() bool {
		j.mu.Lock()
		defer j.mu.Unlock()
		return !j.asked || j.killed || len(j.list()) == 0
	})

	j.mu.Lock()
	e.asked = j.asked
	if err == nil {
		e.status = statusOf(uint32(state.ExitCode()), j.shot)
	} else {
		err = fmt.Errorf("%w; do not call cmd.Wait, or release cmd.Process", err)
	}
	err = multierr.Append(err, j.killAll())
	j.mu.Unlock()
	e.err = multierr.Combine(err, j.awaitEmpty(), j.close())
	return e
}

// awaitEmpty waits for the members of a job that has been killed.
func (j *job) awaitEmpty() error {
	emptied := wait.Poll(killPatience, func() bool {
		j.mu.Lock()
		defer j.mu.Unlock()
		if len(j.list()) == 0 && !slices.ContainsFunc(j.dying, func(h windows.Handle) bool { return !hasExited(h) }) {
			return true
		}
		_ = j.killAll() // A member may have been starting another meanwhile.
		return false
	})
	if !emptied {
		return fmt.Errorf("a process of its job is still there %v after it was killed; it may be stuck on a disk or device", killPatience)
	}
	return nil
}

// statusOf interprets an exit code. An unhandled exception leaves its NTSTATUS there, and
// so does Ctrl-Break, which is no crash.
func statusOf(code uint32, shot bool) status {
	const facility, systemError = 0xffff0000, 0xc0000000
	if shot && code == killedCode {
		return status{code: -1, signal: syscall.SIGKILL}
	}
	return status{code: int(code), crashed: code&facility == systemError && windows.NTStatus(code) != windows.STATUS_CONTROL_C_EXIT}
}
