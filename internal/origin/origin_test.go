package origin

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/goroutine"
)

// The first three fail if testing.T no longer keeps what they read from it.

func TestParallelParentIsSeenFromItsSubtest(t *testing.T) {
	assert.False(t, IsParallel(t))
	t.Run("parent", func(t *testing.T) {
		t.Parallel()
		t.Run("serial child", func(t *testing.T) { assert.True(t, IsParallel(t)) })
	})
}

func TestBeginningOfATestIsKnown(t *testing.T) {
	before := Now()
	t.Run("inner", func(t *testing.T) {
		began, known := recordOf(reflect.ValueOf(t)).began()
		require.True(t, known)
		assert.GreaterOrEqual(t, began, before)
	})
}

func TestCleanupLastFollowsEarlierCleanups(t *testing.T) {
	var order []string
	t.Run("inner", func(t *testing.T) {
		t.Cleanup(func() { order = append(order, "earlier") })
		id := Identify(t)
		id.CleanupLast(t, func() { order = append(order, "last"); id.End() })
	})
	assert.Equal(t, []string{"earlier", "last"}, order)
}

func inlined() Stack { return Here() }

//go:noinline
func recurse(depth int) Stack {
	if depth == 0 {
		return inlined()
	}
	return recurse(depth - 1)
}

func TestEachDistinctStackIsKeptOnceWithItsInlinedCalls(t *testing.T) {
	var seen []Stack
	for _, depth := range []int{0, 0, 1, 200, 300} {
		seen = append(seen, recurse(depth))
	}
	assert.Equal(t, []bool{true, false, true}, []bool{seen[0] == seen[1], seen[0] == seen[2], seen[3] == seen[4]})
	var names []string
	for _, f := range seen[0].Frames() {
		names = append(names, f.ShortFunction())
	}
	assert.Equal(t, []string{"origin.inlined", "origin.recurse", "origin." + t.Name()}, names)
}

func TestStampsNeverRepeat(t *testing.T) {
	r := &Record{Maker: Maker{Stamp: Now()}}
	before := Now()
	r.Register(nil)
	defer r.Unregister()
	assert.Greater(t, r.Stamp, before)
	assert.Greater(t, Now(), r.Stamp)
	assert.LessOrEqual(t, unsafe.Sizeof(*r), uintptr(64))
}

func TestARecordThatWasListedIsNeverReused(t *testing.T) {
	r := New()
	r.Register(nil)
	listed, stamp := Live(), r.Stamp
	r.Unregister()
	assert.Equal(t, []*Record{r}, listed)
	assert.Equal(t, stamp, r.Stamp)
	assert.NotSame(t, r, New())
}

func TestGoroutinesBeginWithTheCaller(t *testing.T) {
	self, creator := goroutine.Lineage()
	g := Goroutines()[0]
	assert.Equal(t, []any{self, creator, "running", "testing.(*T).Run"}, []any{g.ID, g.Creator, g.State, g.Go.Function})
	assert.True(t, slices.ContainsFunc(g.Stack, func(f Frame) bool { return f.TopFunction() == t.Name() && f.InTestFile() && f.Line > 0 }))
}

func FuzzParseGoroutine(f *testing.F) {
	f.Add(string(goroutine.Traceback(false)))
	f.Add("goroutine 7 [chan receive (durable), 2 minutes, synctest bubble 1 labels:{\"a\": \"b]\"}]:\nmain.(*T[...]).f({0x1, 0x2})\n\tC:/a b/m.go:3 +0x1d\n" +
		"...5 frames elided...\ncreated by main.main in goroutine 1\n\t/m.go:9\n[originating from goroutine 1]:\nmain.main(...)\n\t/m.go:9")
	f.Add("goroutine 3 [running]:\n\tgoroutine running on other thread; stack unavailable")
	f.Fuzz(func(t *testing.T, text string) {
		g := parseGoroutine(text)
		assert.NotContains(t, g.State, "]")
		for _, frame := range append(g.Stack, g.Go) {
			assert.True(t, strings.HasPrefix(frame.Function, frame.Package()))
			assert.Contains(t, frame.String(), frame.TopFunction())
			assert.False(t, frame.IsStandard() && frame.IsLibrary())
		}
	})
}
