package proc

import (
	"crypto/rand"
	"os"
	"unsafe"

	"go.uber.org/multierr"
	"golang.org/x/sys/windows"

	"github.com/tenure/tenure/internal/sys"
)

// newPipe returns a pipe of which this program's end is overlapped, and so takes deadlines and can be
// closed under a read. Only a named pipe can be. The child's end is as an anonymous pipe's.
func newPipe(d direction) (r, w *os.File, err error) {
	const size = 64 << 10
	mode, access := uint32(windows.PIPE_ACCESS_INBOUND), uint32(windows.GENERIC_WRITE|windows.FILE_READ_ATTRIBUTES)
	if d == toChild {
		mode, access = windows.PIPE_ACCESS_OUTBOUND, windows.GENERIC_READ|windows.FILE_WRITE_ATTRIBUTES
	}
	// It has a single instance, so if anybody else connects first, the second call fails.
	name := windows.StringToUTF16Ptr(`\\.\pipe\tenure-` + rand.Text())
	var ours, theirs windows.Handle
	if err := sys.Call("CreateNamedPipe", func() (err error) {
		ours, err = windows.CreateNamedPipe(name, mode|windows.FILE_FLAG_OVERLAPPED|windows.FILE_FLAG_FIRST_PIPE_INSTANCE,
			windows.PIPE_REJECT_REMOTE_CLIENTS, 1, size, size, 0, nil)
		return err
	}); err != nil {
		return nil, nil, err
	}
	if err := sys.Call("CreateFile", func() (err error) {
		theirs, err = windows.CreateFile(name, access, 0, nil, windows.OPEN_EXISTING, 0, 0)
		return err
	}); err != nil {
		return nil, nil, multierr.Append(err, sys.Close(int(ours)))
	}
	if d == toChild {
		return os.NewFile(uintptr(theirs), "|0"), os.NewFile(uintptr(ours), "|1"), nil
	}
	return os.NewFile(uintptr(ours), "|0"), os.NewFile(uintptr(theirs), "|1"), nil
}

var peekNamedPipe = kernel32.NewProc("PeekNamedPipe")

// buffered returns how many bytes are waiting in a pipe.
func buffered(pipe *os.File) int {
	var n uint32
	if raw, err := pipe.SyscallConn(); err == nil {
		// A pipe that is closed or broken counts as empty.
		_ = raw.Control(func(h uintptr) { _, _, _ = peekNamedPipe.Call(h, 0, 0, 0, uintptr(unsafe.Pointer(&n)), 0) })
	}
	return int(n)
}
