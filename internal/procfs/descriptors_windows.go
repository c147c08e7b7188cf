package procfs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/tenure/tenure/internal/goroutine"
	"github.com/tenure/tenure/internal/wait"
)

// Identify describes a handle of this process. It reports false if that is closed, is of
// a type that does not count, or is one that the system's libraries keep for life.
//
// Events, threads, timers, keys and ports do not count, because Go's runtime and those libraries
// make them when they first need them.
func Identify(fd int) (Descriptor, bool) {
	h, d := windows.Handle(fd), Descriptor{FD: fd}
	switch kind := typeOf(h); kind {
	case "File":
		d = ask(h, Descriptor{Target: unnamedFile}, identifyFile)
		d.FD = fd
	case "Process":
		pid, err := windows.GetProcessId(h) // Any other error says that it has just been closed.
		if err == nil && int(pid) != os.Getpid() || errors.Is(err, windows.ERROR_ACCESS_DENIED) {
			d.Target = fmt.Sprintf(processTarget, pid)
		}
	case "Section", "Job":
		// By now the number may have gone to a pipe.
		switch name := ask(h, "", objectName); {
		case name == "":
			d.Target = strings.ToLower(kind)
		case !systemSections.MatchString(name):
			d.Target = strings.ToLower(kind) + ":[" + name[strings.LastIndexByte(name, '\\')+1:] + "]"
		}
	}
	return d, d.Target != ""
}

const processTarget = "process:[%d]"

// These match what Windows opens for its messages, fonts, locales, certificates, COM and shell.
var (
	systemSections = regexp.MustCompile(`(?i)\\(__comcatalogcache__|windows_shell_global_counters)$|\*microsoft\*windows\*caches\*|\\windows\\theme\d+$|^\\nls\\`)
	systemFiles    = regexp.MustCompile(`(?i)\.(dll|exe)\.mui$|^.:\\windows\\(winsxs|globalization|registration|fonts)\\|\\microsoft\\systemcertificates\\`)
)

// identifyFile gives no target to the drivers that the system's libraries talk to.
func identifyFile(h windows.Handle) Descriptor {
	switch kind, _ := windows.GetFileType(h); {
	case kind == windows.FILE_TYPE_DISK:
		return identifyOnDisk(h)
	case kind == windows.FILE_TYPE_CHAR && isNullDevice(h):
		return Descriptor{Target: os.DevNull}
	case kind == windows.FILE_TYPE_CHAR:
		return Descriptor{Target: "console or port"}
	case kind != windows.FILE_TYPE_PIPE:
		return Descriptor{}
	// An anonymous pipe is one-way, and is asked nothing more, since it often has a read pending.
	case !isDuplex(h), windows.GetNamedPipeInfo(h, nil, nil, nil, nil) == nil:
		return Descriptor{Target: "pipe"}
	}
	const soType = 0x1008
	if _, err := windows.GetsockoptInt(h, windows.SOL_SOCKET, soType); err != nil {
		return Descriptor{} // Winsock keeps a few handles to its driver that are not sockets.
	}
	if _, err := windows.Getsockname(h); errors.Is(err, windows.WSAEINVAL) {
		return Descriptor{} // It is not bound. Each Accept that is waiting holds one such, for the next connection.
	}
	return internetSocket(int(h), endsOf(h))
}

func identifyOnDisk(h windows.Handle) Descriptor {
	d := Descriptor{Target: unnamedFile}
	// The volume is left out, since under Wine asking for it takes a round trip to another process.
	const fileInternalInformation = 6
	var block windows.IO_STATUS_BLOCK
	_ = windows.NtQueryInformationFile(h, &block, (*byte)(unsafe.Pointer(&d.File.Ino)), 8, fileInternalInformation) // Then the path must do.
	if path := finalPath(h); systemFiles.MatchString(path) {
		return Descriptor{}
	} else if filepath.IsAbs(path) {
		d.Target = path
	}
	return d
}

// finalPath returns the path of a file as people write it, or "".
func finalPath(h windows.Handle) string {
	for buffer := make([]uint16, windows.MAX_PATH); ; {
		n, err := windows.GetFinalPathNameByHandle(h, &buffer[0], uint32(len(buffer)), 0)
		if err != nil {
			return ""
		}
		if int(n) < len(buffer) {
			return strings.TrimPrefix(strings.Replace(windows.UTF16ToString(buffer), `\\?\UNC\`, `\\`, 1), `\\?\`)
		}
		buffer = make([]uint16, n+1)
	}
}

func endsOf(h windows.Handle) socketEnds {
	local, _ := syscall.Getsockname(syscall.Handle(h)) // An end that it lacks is nil.
	peer, _ := syscall.Getpeername(syscall.Handle(h))
	return socketEnds{local, peer}
}

// Describe returns the target, with the addresses if it is a socket.
func (d Descriptor) Describe() string {
	if d.Target != "socket" {
		return d.Target
	}
	return ask(windows.Handle(d.FD), socketEnds{}, endsOf).String()
}

// Process reports whether d is the handle of a process, and returns its pid, or zero if that is not known.
func (d Descriptor) Process() (pid int, ok bool) {
	if !strings.HasPrefix(d.Target, "process:") {
		return 0, false
	}
	_, err := fmt.Sscanf(d.Target, processTarget, &pid)
	return pid, err == nil
}

// unanswered maps a handle to the wait.Event of a question that has outlasted its patience.
var unanswered sync.Map

// ask returns the answer to a question about a handle, or fallback if none comes in a second.
//
// Windows runs one call at a time on a synchronous file, so a question waits behind a read or
// a lock that may never return, and cannot be cancelled. Its goroutine is then left to wait,
// and the handle is asked nothing more until it has finished.
func ask[T any](h windows.Handle, fallback T, question func(windows.Handle) T) T {
	if earlier, ok := unanswered.Load(h); ok {
		if !earlier.(*wait.Event).IsSet() {
			return fallback
		}
		unanswered.CompareAndDelete(h, earlier)
	}
	var answer T
	answered := &wait.Event{Remote: true}
	goroutine.GoOutside(func() {
		answer = question(h)
		answered.Set()
	})
	if wait.For(answered, wait.Exits{Timeout: time.Second}) != nil {
		unanswered.Store(h, answered)
		return fallback
	}
	return answer
}
