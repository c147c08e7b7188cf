package procfs

import (
	"bytes"
	"strconv"
)

// A Process is one line of the process table.
type Process struct {
	PID, Parent    int
	Group, Session int
	Name           string
	State          byte   // such as 'R', 'S', 'T' or 'Z'
	Threads        int    // a process whose first thread has ended looks like a zombie
	Started        uint64 // with PID, tells it from a later holder of that number
	Kernel         bool   // says that it is one of the kernel's own threads
}

// Dead reports whether the process has exited, and only waits to be reaped.
func (p Process) Dead() bool { return (p.State == 'Z' || p.State == 'X') && p.Threads <= 1 }

// A ProcessStatus is what the kernel keeps count of for a process, and so is quick to read.
type ProcessStatus struct {
	Leader  int   // is the pid of the process, even if a thread was asked for
	User    int64 // is the real user
	Threads int64

	// These are in bytes. All are zero for a kernel thread, and for one that has begun to exit.
	AddressSpace, Resident, Anonymous, Shared, Swapped int64
}

// StatusOf reads the status of a process or thread.
func StatusOf(pid int) (ProcessStatus, error) {
	text, err := readFile(pathOf(pid, "status"))
	return parseStatus(text), err
}

func parseStatus(text []byte) ProcessStatus {
	get := func(key string) int64 { n, _ := keyed(text, key); return n }
	_, users, _ := bytes.Cut(text, []byte("\nUid:\t"))
	user, _, _ := bytes.Cut(users, []byte("\t"))
	return ProcessStatus{
		Leader: int(get("Tgid:")), User: int64(number(user, 10)), Threads: get("Threads:"),
		AddressSpace: get("VmSize:"), Resident: get("VmRSS:"),
		Anonymous: get("RssAnon:"), Shared: get("RssShmem:"), Swapped: get("VmSwap:"),
	}
}

// EachThread calls fn with the id and name of each thread of a process, oldest first.
func EachThread(pid int, fn func(tid int, name string)) error {
	threads, _, err := readNumbers(pathOf(pid, "task"))
	for _, tid := range threads {
		if name, err := readFile(pathOf(pid, "task/"+strconv.Itoa(tid)+"/comm")); err == nil { // It may have ended.
			fn(tid, string(bytes.TrimSuffix(name, []byte("\n"))))
		}
	}
	return err
}

// Command returns the command line, or the name of a process that has none.
func (p Process) Command() string {
	text, _ := readFile(pathOf(p.PID, "cmdline"))
	if text = bytes.TrimRight(text, "\x00"); len(text) == 0 {
		return p.Name
	}
	return string(bytes.ReplaceAll(text, []byte{0}, []byte(" ")))
}
