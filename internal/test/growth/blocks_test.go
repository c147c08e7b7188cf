//go:build cgo && linux && !tenure_posix && !asan && !msan

package growth

import (
	"runtime"
	"runtime/cgo"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
)

func TestBlockKeptOnceAnEpisodeIsFound(t *testing.T) {
	engine := loadEngine(t)
	r := measure(func(n int) {
		if n%200 == 0 {
			engine.Call("keep", 1<<20)
		}
	})
	only(t, r, lifecycle.LeakCHeap)
	assert.Contains(t, r.String(), "one step in 180 adds 1 C heap block not freed (1 MiB)")
}

func TestBlocksLostTwiceAreALeakWhateverTheTrend(t *testing.T) {
	needsSearch(t)
	engine := loadEngine(t)
	at := func(function string, steps ...int) lifecycle.Report {
		return measure(func(n int) {
			for _, step := range steps {
				if n == step {
					engine.Call(function, 64)
				}
			}
		})
	}
	assert.Equal(t, 3, only(t, at("lose", 400, 401, 700), lifecycle.LeakCHeap).Count)
	assert.Equal(t, "no leaks", at("lose", 1, 200, 700, 700).String())
	assert.Equal(t, "no leaks", at("keep", 400, 401, 700).String())
}

func TestObjectIsOneEntryWithItsParts(t *testing.T) {
	needsSearch(t)
	engine := loadEngine(t)
	for _, function := range []string{"lose_object", "list_object"} {
		step := func(int) { engine.Call(function, 0) }
		leak := only(t, measure(step, lifecycle.Steps(80)), lifecycle.LeakCHeap)
		assert.InDelta(t, 1, leak.PerStep, 0.05)
		assert.InDelta(t, 1048, leak.BytesPerStep, 50)
		assert.Empty(t, measure(step, lifecycle.Steps(80), lifecycle.IgnoreFunction(function)).Leaks)
	}
	assert.Len(t, measure(func(int) { engine.Call("lose_object", 0); engine.Call("keep", 100) }, lifecycle.Steps(80)).Leaks, 2)
}

func TestStreamIsOneEntryWithItsBlock(t *testing.T) {
	engine := loadEngine(t)
	var fds []int
	t.Cleanup(func() {
		for _, fd := range fds {
			assert.NoError(t, syscall.Close(fd))
		}
	})
	only(t, measure(func(int) { fds = append(fds, engine.Call("lose_stream", 0)) }, lifecycle.Steps(40)), lifecycle.LeakDescriptor)
}

func TestFullCacheExcusesOnlyItself(t *testing.T) {
	engine := loadEngine(t)
	touch := func(n int) { engine.Call("evict", 0); engine.Call("insert", 8+n%3*40) }
	fill := func() {
		for n := range 4000 {
			touch(n)
		}
	}
	fill()
	assert.Equal(t, "no leaks", measure(touch).String())
	for _, size := range []int{8, 10000} {
		fill()
		r := measure(func(n int) { touch(n); engine.Call("keep", size) })
		assert.Equal(t, "keep", only(t, r, lifecycle.LeakCHeap).Stack[1].Function)
	}
}

func TestArrayThatStillDoublesIsANote(t *testing.T) {
	engine := loadEngine(t)
	recording := func(until int, opts ...lifecycle.CheckOption) lifecycle.Report {
		defer engine.Call("record", 0)
		return measure(func(n int) {
			if n < until {
				engine.Call("record", 4096)
			}
		}, opts...)
	}
	assert.Regexp(t, `(?s)^no leaks, but 1 note.*still doubling.*realloc\s+record`, recording(2000).String())
	only(t, recording(2000, lifecycle.Also(lifecycle.LeakDoubling)), lifecycle.LeakDoubling)
	assert.Equal(t, "no leaks", recording(2000, lifecycle.IgnoreKind(lifecycle.LeakDoubling)).String())
	assert.Equal(t, "no leaks", recording(1000).String())
}

func TestWhatFinalizersFreeIsANote(t *testing.T) {
	testenv.Slow(t)
	needsSearch(t)
	engine := loadEngine(t)
	for want, step := range map[string]func(int){
		"malloc": func(n int) {
			engine.Call("take", n)
			runtime.AddCleanup(new([64]byte), func(n int) { engine.Call("give_back", n) }, n)
		},
		"cgo.Handle of a int": func(n int) { runtime.AddCleanup(new([64]byte), cgo.Handle.Delete, cgo.NewHandle(n)) },
	} {
		assert.Regexp(t, `(?s)^no leaks, but 1 note.*each step adds 1 object left to the collector.*`+want+`.*blocks_test.go`,
			measure(step, lifecycle.Steps(80)).String())
		only(t, measure(step, lifecycle.Steps(80), lifecycle.Also(lifecycle.LeakCollected)), lifecycle.LeakCollected)
	}
}

func TestHandleIsOneEntryWithItsLine(t *testing.T) {
	checked(t)
	made := make([]cgo.Handle, 0, 400)
	r := measure(func(n int) { made = append(made, cgo.NewHandle(new([100]byte))) }, lifecycle.Steps(400))
	for _, h := range made {
		h.Delete()
	}
	only(t, r, lifecycle.LeakHandle)
	assert.Contains(t, r.String(), "blocks_test.go")

	made = made[:0]
	r = measure(func(int) { made = append(made, cgo.NewHandle(nil)) }, lifecycle.Steps(400), lifecycle.IgnoreKind(lifecycle.LeakHandle))
	for _, h := range made {
		h.Delete()
	}
	assert.Empty(t, r.Leaks, r.String())
}
