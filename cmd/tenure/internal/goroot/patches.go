package goroot

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// A patch replaces a piece of text that a file has an exact number of times. None adds a line, so
// stack traces keep their numbers. What the new text calls is in the folder _std.
type patch struct {
	file     string
	times    int
	old, new string
}

var patches = []patch{
	{"syscall/syscall_linux.go", 2, "\truntime_entersyscall()\n", "\ttenureBefore(trap, a1, a2); runtime_entersyscall()\n"},
	{"syscall/syscall_linux.go", 1, "0, 0, 0)\n\truntime_exitsyscall()\n",
		"0, 0, 0)\n\truntime_exitsyscall(); tenureAfter(trap, a1, a2, a3, 0, 0, 0, r1, err)\n"},
	{"syscall/syscall_linux.go", 1, "a5, a6)\n\truntime_exitsyscall()\n",
		"a5, a6)\n\truntime_exitsyscall(); tenureAfter(trap, a1, a2, a3, a4, a5, a6, r1, err)\n"},
	// These two are in RawSyscall6.
	{"syscall/syscall_linux.go", 1, "\tvar errno uintptr\n\tr1, r2, errno =", "\ttenureBefore(trap, a1, a2); var errno uintptr\n\tr1, r2, errno ="},
	{"syscall/syscall_linux.go", 1, "a6)\n\terr = Errno(errno)\n", "a6)\n\terr = Errno(errno); tenureAfter(trap, a1, a2, a3, a4, a5, a6, r1, err)\n"},
	{"syscall/exec_unix.go", 1, "\nfunc forkExec(", "\nfunc tenureForkExec("},
	{"internal/syscall/unix/fcntl_unix.go", 1, "\treturn int(val), nil\n", "\tsyscall.TenureFcntl(fd, cmd, int(val)); return int(val), nil\n"},

	{"runtime/runtime2.go", 1, "\n\tstartpc ", "\n\ttenureStarter tenureStack; startpc "},
	{"runtime/proc.go", 1, "\tnewg.gopc = callerpc\n", "\tnewg.gopc = callerpc; tenureNoteStarter(newg, callergp)\n"},
	// Every crash from a fault in Go passes the first of these, and one from a fault in C the second.
	{"runtime/panic.go", 1, `hex(gp.sigpc), "]\n")`, `hex(gp.sigpc), "]\n"); tenureExplainFault(gp.sig, gp.sigcode1)`},
	{"runtime/signal_unix.go", 1, "\tif mp.incgo && gp == mp.g0 && mp.curg != nil {\n",
		"\ttenureExplainFault(sig, uintptr(c.fault())); if mp.incgo && gp == mp.g0 && mp.curg != nil {\n"},
	{"runtime/cgo/handle.go", 1, "\treturn Handle(h)\n", "\ttenureHandle(h, true); return Handle(h)\n"},
	{"runtime/cgo/handle.go", 1, "func (h Handle) Delete() {\n", "func (h Handle) Delete() { tenureHandle(uintptr(h), false)\n"},

	{"runtime/proc.go", 1, "\tdoInit(m.inittasks)\n", "\ttenureInitFirst(m.inittasks); doInit(m.inittasks)\n"},
	{"runtime/proc.go", 1, "\trun := mcount() - ", "\trun := mcount() - tenureIdleThreads() - "},
	{"runtime/signal_unix.go", 1, "\tif flags&_SigKill != 0 {\n\t\tdieFromSignal(sig)",
		"\tif flags&_SigKill != 0 {\n\t\tif tenurePutsOff(sig) { return }; dieFromSignal(sig)"},

	{"testing/testing.go", 1, "\tt.resetRaces()\n\tfn(t)\n", "\tt.resetRaces()\n\ttenureBeginTest(t); fn(t)\n"},
	{"testing/testing.go", 1, "\tm.before()\n\tdefer m.after()\n", "\tm.before()\n\tdefer m.after(); TenureBegin(); defer TenureEnd()\n"},
}

// patchedFiles returns the text of each file that is patched, by its path below src.
func patchedFiles(goroot string) (map[string]string, error) {
	files := map[string]string{}
	for _, p := range patches {
		if files[p.file] == "" {
			text, err := os.ReadFile(filepath.Join(goroot, "src", p.file))
			if err != nil {
				return nil, err
			}
			files[p.file] = string(text)
		}
		if strings.Count(files[p.file], p.old) != p.times {
			return nil, fmt.Errorf("its %s is not as expected", p.file)
		}
		files[p.file] = strings.ReplaceAll(files[p.file], p.old, p.new)
	}
	return files, nil
}
