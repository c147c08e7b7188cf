package vm

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"syscall"
	"unsafe"

	"github.com/tenure/tenure/internal/quarantine"
	"github.com/tenure/tenure/internal/sys"
)

// ErrFault is exported as mmap.ErrFault.
var ErrFault = errors.New("memory fault")

// Guard returns fn's error, or ErrFault if fn faults on an address within mem.
// Any other panic carries on. If that is the fault of a stale slice, it says whose.
func Guard(op, name string, mem []byte, fn func() error) (err error) {
	old := debug.SetPanicOnFault(true)
	defer func() {
		debug.SetPanicOnFault(old)
		recovered := recover()
		if recovered == nil {
			return
		}
		fault, ok := recovered.(interface{ Addr() uintptr })
		start := uintptr(unsafe.Pointer(unsafe.SliceData(mem)))
		if !ok {
			panic(recovered)
		}
		if fault.Addr()-start >= uintptr(len(mem)) {
			panic(explained(recovered))
		}
		err = fmt.Errorf("%s %s: %w at byte %d: the file was truncated or its disk is full, or the memory is read-only; "+
			"check the file and map it again", op, name, ErrFault, fault.Addr()-start)
	}()
	return fn()
}

// A runtimeFault is what the runtime panics with at a fault.
type runtimeFault interface {
	runtime.Error
	Addr() uintptr
}

// A staleFault is a fault at an address in the quarantine.
type staleFault struct {
	runtimeFault
	explanation string
}

func (f staleFault) Error() string { return f.runtimeFault.Error() + ": " + f.explanation }
func (f staleFault) Unwrap() error { return f.runtimeFault }

// explained adds to the value of a panic what the quarantine knows of its address.
func explained(recovered any) any {
	fault, isFault := recovered.(runtimeFault)
	if _, already := recovered.(staleFault); isFault && !already {
		if text := quarantine.Explain(fault.Addr()); text != "" {
			return staleFault{fault, text}
		}
	}
	return recovered
}

// Prefault faults in every page of mem, which starts on a page boundary.
func Prefault(mem []byte, write bool) error {
	if len(mem) == 0 {
		return nil
	}
	advice := sys.Populate
	if write {
		advice = sys.PopulateWrite
	}
	if err := sys.Advise(mem, advice); !errors.Is(err, syscall.EINVAL) {
		return err
	}
	return Guard("touch", "pages", mem, func() error { // before Linux 5.14
		for at := 0; at < len(mem); at += sys.PageSize {
			if word := (*uint32)(unsafe.Pointer(&mem[at])); write {
				atomic.AddUint32(word, 0)
			} else {
				atomic.LoadUint32(word)
			}
		}
		return nil
	})
}
