package supervisor

import (
	"syscall"
	"unsafe"
)

// The owner and its supervisor talk over a socket pair. The owner sends a Spec,
// then Orders; the supervisor sends two Reports. Both are the same binary, so
// the format is free to change.

// EnvVar is set, in a supervisor, to the descriptor of its end of the socket.
const EnvVar = "TENURE_SUPERVISOR_FD"

// Name is a supervisor's argv[0].
const Name = "tenure-supervisor"

// An Order is one byte from the owner. The end of the stream counts as Kill.
type Order byte

// The orders.
const (
	Proceed   Order = iota // says that the owner holds the command's pidfd, so that it may be reaped
	Terminate              // asks for SIGTERM to the whole tree
	Kill                   // asks for SIGKILL to the whole tree
)

// A Report says that the command has started, or that the tree has ended.
type Report struct {
	PID        int32
	Errno      int32 // is why it did not start
	Status     syscall.WaitStatus
	Unkillable int32 // is a pid that this user may not signal
	Asked      bool  // says that the command was running when an order came
}

// Bytes returns r's own memory.
func (r *Report) Bytes() []byte { return unsafe.Slice((*byte)(unsafe.Pointer(r)), unsafe.Sizeof(*r)) }

// A Spec is the command to run.
type Spec struct {
	Path, Dir string
	Args, Env []string
	Files     []int // are the supervisor's descriptors, or -1
	Spare     []int // are others that Attr refers to
	Attr      syscall.SysProcAttr
}

// Encode returns s behind its length.
func (s *Spec) Encode() []byte {
	body := codec{}
	s.code(&body)
	size, head := len(body.buf), codec{}
	number(&head, &size)
	return append(head.buf, body.buf...)
}

// code writes or reads s, so that the two cannot disagree.
func (s *Spec) code(c *codec) {
	a := &s.Attr
	for _, p := range []*string{&s.Path, &s.Dir, &a.Chroot} {
		text(c, p)
	}
	list(c, &s.Args, text)
	list(c, &s.Env, text)
	list(c, &s.Files, number)
	list(c, &s.Spare, number)
	for _, p := range []*bool{&a.Setsid, &a.Setpgid, &a.Setctty, &a.Noctty, &a.Foreground, &a.GidMappingsEnableSetgroups, &a.UseCgroupFD} {
		flag(c, p)
	}
	for _, p := range []*int{&a.Ctty, &a.Pgid, &a.CgroupFD} {
		number(c, p)
	}
	number(c, &a.Pdeathsig)
	number(c, &a.Cloneflags)
	number(c, &a.Unshareflags)
	list(c, &a.AmbientCaps, number)
	list(c, &a.UidMappings, idMap)
	list(c, &a.GidMappings, idMap)

	changesUser := a.Credential != nil
	flag(c, &changesUser)
	if !changesUser {
		return
	}
	if c.reading {
		a.Credential = new(syscall.Credential)
	}
	number(c, &a.Credential.Uid)
	number(c, &a.Credential.Gid)
	list(c, &a.Credential.Groups, number)
	flag(c, &a.Credential.NoSetGroups)
}

type codec struct {
	buf     []byte
	reading bool
}

const numberSize = 8

func number[T ~int | ~uint32 | ~uintptr](c *codec, p *T) {
	n := int64(*p)
	raw := (*[numberSize]byte)(unsafe.Pointer(&n))[:]
	if c.reading {
		c.buf = c.buf[copy(raw, c.buf):]
		*p = T(n)
	} else {
		c.buf = append(c.buf, raw...)
	}
}

func flag(c *codec, p *bool) {
	n := 0
	if *p {
		n = 1
	}
	number(c, &n)
	if c.reading {
		*p = n != 0
	}
}

func text(c *codec, p *string) {
	n := len(*p)
	number(c, &n)
	if c.reading {
		*p, c.buf = string(c.buf[:n]), c.buf[n:]
	} else {
		c.buf = append(c.buf, *p...)
	}
}

func list[T any](c *codec, p *[]T, item func(*codec, *T)) {
	n := len(*p)
	number(c, &n)
	if c.reading && n > 0 {
		*p = make([]T, n)
	}
	for i := range *p {
		item(c, &(*p)[i])
	}
}

func idMap(c *codec, m *syscall.SysProcIDMap) {
	number(c, &m.ContainerID)
	number(c, &m.HostID)
	number(c, &m.Size)
}
