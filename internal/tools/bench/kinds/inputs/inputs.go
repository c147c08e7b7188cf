// Package inputs holds one leak of each kind, and a few clean programs, for any leak
// checker to judge.
package inputs

/*
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

static void *volatile kept;
static void *nothing(void *arg) { return arg; }

void *input_new(void) { return calloc(1, 4096); }
void input_cache(void) { kept = input_new(); }
void input_open(void) { open("/dev/null", O_RDONLY); }
void input_map(void) { mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
void input_spawn(void) { pthread_t t; pthread_create(&t, 0, nothing, 0); }

void input_ring(void) {
	void *volatile *a = input_new(), *volatile *b = input_new();
	*a = (void *)b, *b = (void *)a;
}
*/
import "C"

import (
	"os"
	"os/exec"
	"runtime"
	"runtime/cgo"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An Input does something once.
type Input struct {
	Name string
	Run  func()
}

// These name what the inputs leave behind, so that it can be removed.
const (
	SharedName = "/dev/shm/tenure-kinds"
	SegmentKey = 0x74656e75
)

type engine struct{ handle unsafe.Pointer }

var theEngine *engine

// All lists the inputs. The first does nothing.
var All = []Input{
	{"nothing (clean)", func() {}},
	{"a cache in a C global (clean)", func() { C.input_cache() }},
	{"a C object in a Go global (clean)", func() { theEngine = &engine{C.input_new()} }},
	{"`C.CString` never freed", func() { C.CString("level one") }},
	{"a C object whose Go wrapper is garbage", func() { theEngine = &engine{C.input_new()}; theEngine = nil }},
	{"a ring of C blocks", func() { C.input_ring() }},
	{"a C object that a cleanup frees", func() { runtime.AddCleanup(new(engine), func(p unsafe.Pointer) { C.free(p) }, C.input_new()) }},
	{"an `os.File`", func() { must(os.Open(os.DevNull)) }},
	{"a descriptor from C", func() { C.input_open() }},
	{"a mapping from C", func() { C.input_map() }},
	{"a `cgo.Handle`", func() { cgo.NewHandle(1) }},
	{"a C thread never joined", func() { C.input_spawn() }},
	{"a child never waited for", func() { must(0, exec.Command("true").Start()) }},
	{"a child's orphan", func() { must(0, exec.Command("sh", "-c", "sleep 5 >/dev/null 2>&1 &").Run()) }},
	{"a System V segment", func() { must(unix.SysvShmGet(SegmentKey, 4096, unix.IPC_CREAT|0o600)) }},
	{"a name in `/dev/shm`", func() { must(0, os.WriteFile(SharedName, nil, 0o600)) }},
	{"a temporary file", func() { must(0, must(os.CreateTemp("", "kinds")).Close()) }},
	{"a goroutine", func() { go func() { select {} }() }},
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
