// Package worker runs typed Go functions in supervised copies of this program,
// with shared arrays passed by reference.
//
// Define the functions at package level, and call [Main] first in main, or in
// TestMain:
//
//	var sum = worker.Define("sum", func(call *lifecycle.Scope, in Slab) (float64, error) { ... })
//
//	func main() {
//		worker.Main() // in a worker this serves calls, and never returns
//		...
//		team, err := worker.StartTeam(scope, 4)
//		parts, err := sum.Map(ctx, team, slabs)
//	}
//
// [DefineTeam] makes a function that a whole team runs at once, with a barrier.
//
// Calls travel through shared memory. A worker runs them one at a time, in
// order, on one thread, and uses no processor time when idle.
//
// It needs Linux or macOS. Elsewhere it compiles, and returns [errors.ErrUnsupported].
package worker

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"unsafe"

	"github.com/tenure/tenure/internal/errs"
	"github.com/tenure/tenure/lifecycle"
	_ "github.com/tenure/tenure/shm" // says how its arrays travel
	"github.com/tenure/tenure/shm/worker/internal/wire"
)

// A Func is a function that workers can run.
type Func[In, Out any] struct{ def *definition }

type definition struct {
	name    string
	in, out *wire.Codec
	err     error // is why it cannot be called, and is guarded by registry
	serve   func(call *lifecycle.Scope, in *wire.Decoder, out *wire.Encoder) error

	keepsArrays bool // says that the arrays in its argument outlast the call
}

var registry struct {
	sync.RWMutex
	byName map[string]*definition
}

// Define makes fn callable in workers, under a name that is unique in the
// program. Call it in a package-level declaration, so that workers do too. A
// mistake, such as a type that cannot travel, is the error of each call.
//
// fn gets a scope that closes when it returns. In and Out are copied, unexported
// fields too, and may be made of numbers, strings, slices, maps, structs, pointers
// and time.Time, up to 64 MiB. A *shm.Array in In is not copied: fn sees the same
// memory, until it returns. The text of fn's error reaches the caller, and so does
// whether it matches an errno or a common sentinel such as [io.EOF].
func Define[In, Out any](name string, fn func(call *lifecycle.Scope, in In) (Out, error)) *Func[In, Out] {
	def := &definition{name: name}
	var inErr, outErr error
	def.in, inErr = wire.For(reflect.TypeFor[In](), true)
	def.out, outErr = wire.For(reflect.TypeFor[Out](), false)
	def.serve = func(call *lifecycle.Scope, d *wire.Decoder, e *wire.Encoder) (err error) {
		v := new(struct {
			in  In
			out Out
		})
		if err := def.in.Decode(d, unsafe.Pointer(&v.in)); err != nil {
			return err
		}
		if v.out, err = fn(call, v.in); err != nil {
			return err
		}
		// This comes before the scope closes, since the result may lie in its memory.
		if err := def.out.Encode(e, unsafe.Pointer(&v.out)); err != nil {
			return fmt.Errorf("the result cannot travel: %w", err)
		}
		return nil
	}

	registry.Lock()
	defer registry.Unlock()
	switch twin := registry.byName[name]; {
	case twin != nil:
		def.err = errors.New("two functions have that name; give each its own")
		twin.err = def.err
	case fn == nil:
		def.err = errors.New("the function given to Define is nil")
	case inErr != nil:
		def.err = fmt.Errorf("the argument cannot travel: %w", inErr)
	case outErr != nil:
		def.err = fmt.Errorf("the result cannot travel: %w", outErr)
	}
	if registry.byName == nil {
		registry.byName = map[string]*definition{}
	}
	registry.byName[name] = def
	return &Func[In, Out]{def}
}

func (f *Func[In, Out]) keepArrays() { f.def.keepsArrays = true }

func (def *definition) usable() error {
	registry.RLock()
	defer registry.RUnlock()
	return def.err
}

// checkMade returns an error for a nil or zero Func.
func (f *Func[In, Out]) checkMade() error {
	if f == nil || f.def == nil {
		return errs.Unmade("call", "function", "worker.Define")
	}
	return nil
}

func (f *Func[In, Out]) submit(ctx context.Context, w *Worker, in *In, r request) (*Future[Out], error) {
	if err := f.checkMade(); err != nil {
		return nil, err
	}
	future := new(Future[Out])
	future.def, future.out, future.request = f.def, unsafe.Pointer(&future.value), r
	if err := w.submit(ctx, &future.call, unsafe.Pointer(in)); err != nil {
		return nil, err
	}
	return future, nil
}

// Call runs the function in w, and returns its result. An error from the worker's
// side is an [*Error].
//
// If ctx ends first, Call returns its error at once, and the call is cancelled.
// One that has not started is skipped. One that has should notice [Cancelled]: if
// it still runs after the [Grace] period, the worker is killed as hung. Either
// way its arrays cannot close, or be reused, until it has ended.
func (f *Func[In, Out]) Call(ctx context.Context, w *Worker, in In) (out Out, err error) {
	future, err := f.submit(ctx, w, &in, request{mode: awaited})
	if err != nil {
		return out, err
	}
	if !future.await(ctx) && future.cancel() {
		return out, future.failure(ctx.Err())
	}
	return future.result()
}

// Go queues a call, and returns without waiting for it. It blocks while the
// worker's [Queue] is full, and ctx bounds only that. The argument has been
// copied when it returns; arrays in it cannot close until the call has ended.
// So if it may hang, set a [Timeout], cancel it, or close with Shutdown.
func (f *Func[In, Out]) Go(ctx context.Context, w *Worker, in In) (*Future[Out], error) {
	return f.submit(ctx, w, &in, request{mode: queued})
}

// Send is [Func.Go] for a call whose result nobody wants. If it fails, or is lost
// with the worker's process, the error is returned by the next [Worker.Flush], or by Close.
func (f *Func[In, Out]) Send(ctx context.Context, w *Worker, in In) error {
	_, err := f.submit(ctx, w, &in, request{mode: sent})
	return err
}
