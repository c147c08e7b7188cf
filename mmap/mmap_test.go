//go:build linux || darwin || windows

package mmap_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/mmap"
)

func TestMain(m *testing.M) { lifecycle.VerifyTestMain(m) }

var page = int64(os.Getpagesize())

// sample begins a test with a scope, and a file of three pages and a bit.
func sample(t *testing.T) (s *lifecycle.Scope, path string, content []byte) {
	lifecycle.AssertNoLeaks(t)
	content = make([]byte, 3*page+100)
	for i := range content {
		content[i] = byte(i % 251)
	}
	path = filepath.Join(t.TempDir(), "assets.pk3")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return lifecycle.NewTestScope(t), path, content
}

func second(_ any, err error) error { return err }

func read(path string) []byte { return testenv.Must(os.ReadFile(path)) }

func TestOpenMapsTheFile(t *testing.T) {
	s, path, content := sample(t)
	m := testenv.Must(mmap.Open(s, path, mmap.Prefault()))
	assert.Equal(t, content, m.Bytes())
	assert.Equal(t, lifecycle.Usage{Resources: 1, Mappings: 1, FileBytes: int64(len(content))}, s.Usage())
	assert.NoError(t, iotest.TestReader(io.NewSectionReader(m, 0, int64(len(content))), content))
	n, err := m.ReadAt(make([]byte, 200), 3*page)
	assert.Equal(t, []any{100, io.EOF}, []any{n, err})

	require.NoError(t, m.Close())
	assert.Nil(t, m.Bytes())
	_, err = m.ReadAt(make([]byte, 1), 0)
	for _, err := range []error{err, m.Flush(), m.Lock(), m.Grow(1)} {
		assert.ErrorIs(t, err, lifecycle.ErrClosed)
	}
	assert.NoError(t, m.Close())
}

func TestEmptyFileMapsToAnEmptySlice(t *testing.T) {
	s, path, _ := sample(t)
	for _, m := range []*mmap.Mapping{
		testenv.Must(mmap.Create(s, path+".empty", 0)), testenv.Must(mmap.Open(s, path+".empty")),
		testenv.Must(mmap.Anonymous(s, 0, mmap.Prefault())), testenv.Must(mmap.Open(s, path, mmap.Range(7, 0))),
	} {
		assert.Equal(t, []byte{}, m.Bytes())
		assert.NoError(t, errors.Join(m.Flush(), m.FlushRange(0, 0), m.Advise(mmap.WillNeed), m.Close()))
	}
}

func TestRangeAtAnyOffset(t *testing.T) {
	s, path, content := sample(t)
	for _, offset := range []int64{0, 1, page - 1, page, 2*page + 99} {
		m := testenv.Must(mmap.Open(s, path, mmap.Writable(), mmap.Range(offset, page+1)))
		assert.Equal(t, content[offset:offset+page+1], m.Bytes())
		assert.Equal(t, len(m.Bytes()), cap(m.Bytes()))
		testenv.Must(m.WriteAt([]byte("hi"), page-1))
		copy(content[offset+page-1:], "hi")
		require.NoError(t, errors.Join(m.FlushRange(page-1, 2), m.Flush(), m.Close()))
		assert.Equal(t, content, read(path))
	}
}

func TestMapLeavesTheFileToTheCaller(t *testing.T) {
	s, path, content := sample(t)
	f := testenv.Must(os.Open(path))
	m := testenv.Must(mmap.Map(s, f))
	_, err := mmap.Map(s, f, mmap.Writable())
	assert.ErrorContains(t, err, "for writing too")
	require.NoError(t, f.Close())
	assert.Equal(t, content, m.Bytes())
	_, err = mmap.Map(s, f)
	assert.ErrorIs(t, err, fs.ErrClosed)
}

func TestCopyOnWriteNeverReachesTheFile(t *testing.T) {
	s, path, content := sample(t)
	m := testenv.Must(mmap.Open(s, path, mmap.CopyOnWrite()))
	m.Bytes()[0] = 99
	for advice := mmap.Normal; advice <= mmap.DontNeed; advice++ {
		require.NoError(t, m.Advise(advice))
	}
	require.NoError(t, errors.Join(m.Lock(), m.Unlock(), m.Flush()))
	assert.EqualValues(t, 99, m.Bytes()[0])
	assert.Equal(t, content, read(path))
}

func TestRangeOfAFileLargerThan32BitsCanAddress(t *testing.T) {
	s, path, _ := sample(t)
	const offset = 5<<30 + 1
	path += ".large"
	require.NoError(t, testenv.Must(mmap.Create(s, path, 1, mmap.Sparse())).Close())
	f := testenv.Must(os.OpenFile(path, os.O_RDWR, 0))
	defer f.Close()
	testenv.Must(f.WriteAt([]byte("far"), offset))
	m := testenv.Must(mmap.Open(s, path, mmap.Range(offset, 3), mmap.Writable(), growable()))
	assert.Equal(t, "far", string(m.Bytes()))
	if sys.GrowsInPlace {
		require.NoError(t, m.Grow(2*page))
		assert.Equal(t, offset+2*page, testenv.Must(f.Stat()).Size())
	}
	if _, err := mmap.Open(s, path); strconv.IntSize == 32 {
		assert.ErrorContains(t, err, "map a Range")
	} else {
		assert.NoError(t, err)
	}
}

func TestStaleSliceFaultsRatherThanReadingAnother(t *testing.T) {
	s, path, _ := sample(t)
	testenv.Tracing(t, tracing.On)
	m := testenv.Must(mmap.Open(s, path))
	stale, skipIfLost := m.Bytes(), testenv.WatchGuard(t)
	require.NoError(t, m.Close())
	skipIfLost()
	next := testenv.Must(mmap.Open(s, path))
	assert.Panics(t, func() { _ = next.Use(func(b []byte) error { return errors.New(string(stale[:4])) }) },
		"a fault outside the mapping is not its ErrFault")
	assert.Regexp(t, `^that address was in `+t.Name()+`/\S+, which was closed by \S+`+t.Name(), testenv.Blame(&stale[0]))
}

// growable is the option Growable, where a file can have it.
func growable() mmap.Option {
	if sys.GrowsInPlace {
		return mmap.Growable(1 << 20)
	}
	return nil
}

// checkGrowth makes a mapping nine pages long, and ends it with a 7.
func checkGrowth(t *testing.T, m *mmap.Mapping) {
	old := m.Bytes()
	require.NoError(t, errors.Join(m.Grow(9*page), m.Grow(9*page)))
	assert.Same(t, &old[0], &m.Bytes()[0])
	m.Bytes()[9*page-1] = 7
	assert.ErrorIs(t, m.Grow(1<<20+1), lifecycle.ErrLimit)
	assert.ErrorContains(t, m.Grow(1), "cannot shrink")
}

func TestGrowthOfAnonymousMemoryKeepsAddresses(t *testing.T) {
	s, _, _ := sample(t)
	m := testenv.Must(mmap.Anonymous(s, 1, mmap.Growable(1<<20)))
	m.Bytes()[0] = 3
	checkGrowth(t, m)
	assert.Equal(t, []byte{3, 0}, m.Bytes()[:2])
}

func TestUseLeavesOtherPanicsAndFaultsAlone(t *testing.T) {
	s, path, _ := sample(t)
	m := testenv.Must(mmap.Open(s, path))
	assert.ErrorIs(t, m.Use(func(b []byte) error { b[page]++; return nil }), mmap.ErrFault)
	assert.False(t, debug.SetPanicOnFault(false))
	assert.PanicsWithValue(t, "mine", func() { _ = m.Use(func([]byte) error { panic("mine") }) })
}

func TestFlushReachesTheDiskThroughADescriptorThatIsCounted(t *testing.T) {
	s, path, _ := sample(t)
	f := testenv.Must(os.OpenFile(path, os.O_RDWR, 0))
	m := testenv.Must(mmap.Map(s, f, mmap.Writable()))
	require.NoError(t, f.Close())
	assert.Equal(t, writerFDs, s.Usage().FDs)
	require.NoError(t, m.Flush())
	defer sys.Inject(func(op string) error { return map[string]error{flushCall: syscall.EIO}[op] })()
	assert.ErrorIs(t, m.Flush(), syscall.EIO)
}

func TestTypedView(t *testing.T) {
	s, path, _ := sample(t)
	m := testenv.Must(mmap.Anonymous(s, 16, mmap.Prefault()))
	testenv.Must(mmap.View[uint64](m))[1] = math.MaxUint64
	assert.Equal(t, append(make([]byte, 8), bytes.Repeat([]byte{255}, 8)...), m.Bytes())
	_, err := mmap.View[[3]byte](m)
	assert.ErrorContains(t, err, "not a whole number")
	_, err = mmap.View[struct{ Name string }](m)
	assert.ErrorContains(t, err, "field Name")
	_, err = mmap.View[uint32](testenv.Must(mmap.Open(s, path, mmap.Range(1, 8))))
	assert.ErrorContains(t, err, "not aligned")
}

func TestBadInputLeavesNothingAndChangesNothing(t *testing.T) {
	s, path, content := sample(t)
	dir := filepath.Dir(path)
	closed, small := s.Child("closed"), s.Child("small", lifecycle.Limit(lifecycle.Usage{FileBytes: 10}))
	require.NoError(t, closed.Close())
	kept := testenv.Must(mmap.Open(s, path))
	writable := testenv.Must(mmap.Open(s, path, mmap.Writable()))
	for want, errs := range map[string][]error{
		"missing: ":          {second(mmap.Open(s, dir+"/missing"))},
		"is a directory":     {second(mmap.Open(s, dir)), second(mmap.Open(s, dir, mmap.Writable()))},
		"not a regular file": {second(mmap.Open(s, os.DevNull))},
		"past the end":       {second(mmap.Open(s, path, mmap.Range(3*page, 101))), second(mmap.Open(s, path, mmap.Range(4*page, 0)))},
		"zero or more": {
			second(mmap.Open(s, path, mmap.Range(-1, 1))), second(mmap.Create(s, dir+"/new", -1)),
			second(mmap.Anonymous(s, -1)), second(kept.ReadAt(nil, -1)), second(mmap.Map(s, os.Stdin, mmap.Growable(-1))),
		},
		"more than can be addressed": {second(mmap.Open(s, path, mmap.Range(math.MaxInt64, math.MaxInt64))), second(mmap.Anonymous(s, math.MaxInt64))},
		"remove it first":            {second(mmap.Create(s, path, 1))},
		"files that exist":           {second(mmap.Create(s, dir+"/new", 1, mmap.Range(0, 1)))},
		"given to Growable":          {second(mmap.Anonymous(s, 2, mmap.Growable(1)))},
		"already closed":             {second(mmap.Create(closed, dir+"/new", 1))},
		"limit exceeded":             {second(mmap.Create(small, dir+"/new", 11)), second(mmap.Open(small, path))},
		"is nil":                     {second(mmap.Map(s, nil)), kept.Use(nil)},
		"read-only":                  {second(kept.WriteAt([]byte{1}, 0)), kept.Use(func(b []byte) error { b[0] = 1; return nil })},
		"outside the mapping":        {second(writable.WriteAt(make([]byte, 101), 3*page)), writable.FlushRange(1, math.MaxInt64)},
		"Growable option":            {kept.Grow(1 << 20)},
		"no advice":                  {kept.Advise(99)},
	} {
		for _, err := range errs {
			assert.ErrorContains(t, err, want)
		}
	}
	assert.ErrorIs(t, second(mmap.Open(s, dir+"/missing")), fs.ErrNotExist)
	assert.ErrorIs(t, second(mmap.Create(s, path, 1)), fs.ErrExist)
	noMemory, noSpace := "has available", "no space left"
	if strconv.IntSize == 32 {
		noMemory, noSpace = "more than can be addressed", "more than can be addressed"
	}
	assert.ErrorContains(t, second(mmap.Anonymous(s, 1<<46)), noMemory)
	assert.ErrorContains(t, second(mmap.Create(s, dir+"/new", 1<<58)), noSpace)
	assert.Equal(t, 2, s.Usage().Resources)
	assert.NoFileExists(t, dir+"/new")
	assert.Equal(t, content, read(path))
}

func TestEverySystemCallMayFail(t *testing.T) {
	_, path, content := sample(t)
	testenv.Tracing(t, tracing.Off)
	f := testenv.Must(os.Open(path))
	defer f.Close()
	fresh := path + ".new"
	for _, open := range []func(*lifecycle.Scope) (*mmap.Mapping, error){
		func(s *lifecycle.Scope) (*mmap.Mapping, error) {
			return mmap.Open(s, path, mmap.Writable(), mmap.Prefault())
		},
		func(s *lifecycle.Scope) (*mmap.Mapping, error) { return mmap.Map(s, f, growable()) },
		func(s *lifecycle.Scope) (*mmap.Mapping, error) { return mmap.Anonymous(s, 1<<16, mmap.Prefault()) },
		func(s *lifecycle.Scope) (*mmap.Mapping, error) {
			m, err := mmap.Anonymous(s, 1, mmap.Growable(1<<20))
			if err == nil {
				err = m.Grow(1 << 16)
			}
			return m, err
		},
		func(s *lifecycle.Scope) (*mmap.Mapping, error) { return mmap.Create(s, fresh, 1<<16, mmap.Prefault()) },
		func(s *lifecycle.Scope) (*mmap.Mapping, error) { return mmap.Create(s, fresh, 1, mmap.Sparse()) },
	} {
		testenv.FailEveryCall(t, func(s *lifecycle.Scope) error { _, err := open(s); return err }, func(worked bool) {
			assert.Equal(t, content, read(path))
			assert.True(t, os.Remove(fresh) != nil || worked, "a failed Create left its file")
		})
	}
}

// With cgo, a mapping is unmapped through the C library, which is no reason to suggest ctrace.
func TestUnmappingIsNotTakenForTheUsersCallOfC(t *testing.T) {
	check := lifecycle.StartCheck()
	require.NoError(t, lifecycle.Run("unmap", func(s *lifecycle.Scope) error {
		_, err := mmap.Anonymous(s, 1)
		return err
	}))
	assert.NotContains(t, check.Finish().String(), "ctrace")
}
