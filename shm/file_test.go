//go:build linux || darwin || windows

package shm_test

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
	"github.com/tenure/tenure/mmap"
	"github.com/tenure/tenure/shm"
)

// converse starts cmd, and returns a function that sends it a line and reads one.
func converse(t *testing.T, s *lifecycle.Scope, cmd *exec.Cmd) (*proc.Process, func(string) string) {
	in, out := testenv.Must(cmd.StdinPipe()), bufio.NewReader(testenv.Must(cmd.StdoutPipe()))
	p := testenv.Must(proc.Start(s, cmd))
	return p, func(line string) string {
		t.Helper()
		_, _ = io.WriteString(in, line+"\n") // if it has gone, the read says so
		answer, err := out.ReadString('\n')
		if err != nil {
			t.Fatalf("%s: %v", line, p.Wait(t.Context()))
		}
		return strings.TrimSpace(answer)
	}
}

// python returns a function that evaluates an expression in one Python process,
// whose working directory is dir.
func python(t *testing.T, s *lifecycle.Scope, dir string) func(format string, args ...any) string {
	cmd := testenv.Python(t, `
import array, json, mmap, socket, sys, numpy as np
from multiprocessing import resource_tracker, shared_memory
resource_tracker.register = resource_tracker.unregister = lambda *_: None
for line in sys.stdin:
    print(repr(eval(line)).replace("\n", " "), flush=True)`)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "PYTHONUTF8=1")
	_, ask := converse(t, s, cmd)
	return func(format string, args ...any) string { t.Helper(); return ask(fmt.Sprintf(format, args...)) }
}

func exchange[T any](t *testing.T, s *lifecycle.Scope, dir string, py func(string, ...any) string, dtype string, v T, literal string) {
	ours := testenv.Must(shm.CreateFile[T](s, filepath.Join(dir, dtype+".npy"), shm.Shape{2, 3}))
	assert.Equal(t, fmt.Sprintf("('%s', (2, 3), False)", dtype),
		py("(str((a := np.load('%s.npy', mmap_mode='r+')).dtype), a.shape, bool(a.any()))", dtype))
	require.NoError(t, ours.Set(v, 1, 0)) // while NumPy has it mapped
	assert.Equal(t, literal, py("a[1, 0].item()"))
	require.NoError(t, ours.Flush())

	for version := 1; version <= 3; version++ {
		name := fmt.Sprint(dtype, version, ".npy")
		py("(b := np.lib.format.open_memmap('%s', 'w+', '%s', (3, 1, 2), version=(%d, 0))).size", name, dtype, version)
		theirs := testenv.Must(shm.OpenFile[T](s, filepath.Join(dir, name)))
		py("b.__setitem__((2, 0, 0), %s)", literal) // while Go has
		assert.Equal(t, shm.Shape{3, 1, 2}, theirs.Shape())
		assert.Equal(t, []T{4: v, 5: *new(T)}, theirs.Data())
	}
}

func TestNumPyAndGoMapEachOthersFiles(t *testing.T) {
	s, dir := checked(t), t.TempDir()
	py := python(t, s, dir)
	exchange(t, s, dir, py, "bool", true, "True")
	exchange(t, s, dir, py, "int8", int8(-8), "-8")
	exchange(t, s, dir, py, "int16", int16(-300), "-300")
	exchange(t, s, dir, py, "int32", int32(-70000), "-70000")
	exchange(t, s, dir, py, "int64", int64(-1<<40), "-1099511627776")
	exchange(t, s, dir, py, "uint8", uint8(200), "200")
	exchange(t, s, dir, py, "uint16", uint16(60000), "60000")
	exchange(t, s, dir, py, "uint32", uint32(1<<31), "2147483648")
	exchange(t, s, dir, py, "uint64", uint64(1<<63), "9223372036854775808")
	exchange(t, s, dir, py, "float32", float32(1.5), "1.5")
	exchange(t, s, dir, py, "float64", 0.1, "0.1")
	exchange(t, s, dir, py, "complex64", complex64(1+2i), "(1+2j)")
	exchange(t, s, dir, py, "complex128", 0.1-3i, "(0.1-3j)")

	for i, shape := range []shm.Shape{{}, {0}, {5}, {2, 0, 3}} {
		path := fmt.Sprint(dir, "/shape", i)
		testenv.Must(shm.CreateFile[float64](s, path, shape))
		py("np.save('shape%d', np.array(np.load('shape%[1]d', mmap_mode='r')))", i)
		assert.Equal(t, fmt.Sprint(shape), fmt.Sprint(testenv.Must(shm.OpenFile[float64](s, path+".npy")).Shape()))
	}
}

func TestFileThatCannotBeMappedIsRefusedWithWhatReadsIt(t *testing.T) {
	s, dir := checked(t), t.TempDir()
	py := python(t, s, dir)
	py("(a := np.arange(6.0).reshape(2, 3)).size, (path := 'in')")
	for save, want := range map[string]string{
		"np.save(f, a.astype('>f8'))":             "big-endian.*use shm.Load",
		"np.save(f, np.asfortranarray(a))":        "column-major.*use shm.Load",
		"np.save(f, a.astype('i8'))":              "holds int64, not float64.*use shm.Load",
		"np.save(f, a.astype('f2'))":              "holds float16, not float64.*use shm.Load",
		"np.savez(f, x=a)":                        ".npz archive.*use shm.Load",
		"np.save(f, a.astype(object))":            "Python objects, which are never read",
		"np.save(f, a.astype(np.longdouble))":     "for which Go has no type.*astype",
		"np.save(f, a.astype([('x', 'f8')]))":     `use a struct with some of the fields "x"`,
		"np.save(f, a), f.truncate(f.tell() - 1)": "cut short",
	} {
		if strings.Contains(save, "longdouble") && py("np.dtype(np.longdouble).itemsize") == "8" {
			continue // On Windows and Apple silicon it is a float64.
		}
		py("(f := open(path, 'wb')).name, %s, f.close()", save)
		before := testenv.Must(os.ReadFile(dir + "/in"))
		_, err := shm.OpenFile[float64](s, dir+"/in")
		require.Regexp(t, want, err)
		assert.Equal(t, before, testenv.Must(os.ReadFile(dir+"/in")))

		if converted, err := shm.Load[float64](s, dir+"/in"); strings.Contains(want, "shm.Load") {
			assert.Equal(t, []float64{0, 1, 2, 3, 4, 5}, converted.Data(), want)
		} else {
			assert.Regexp(t, want, err)
		}
	}
}

func TestFileIsNeverOverwrittenAndFaultsAreErrors(t *testing.T) {
	s, dir := checked(t), t.TempDir()
	path := dir + "/a.npy"
	a := testenv.Must(shm.CreateFile[int32](s, path, shm.Shape{100_000}))
	require.NoError(t, a.Set(7, 5))
	assert.ErrorIs(t, second(shm.CreateFile[int32](s, path, nil)), fs.ErrExist)
	reader := testenv.Must(shm.OpenFile[int32](s, path, shm.ReadOnly()))
	assert.False(t, reader.Writable())
	assert.ErrorIs(t, reader.Set(1, 5), mmap.ErrFault)
	assert.EqualValues(t, 7, testenv.Must(reader.At(5)))
	require.NoError(t, os.WriteFile(dir+"/empty.npy", nil, 0o600))
	assert.ErrorIs(t, second(shm.CreateFile[int32](s, dir+"/missing/a.npy", nil)), fs.ErrNotExist)

	for want, err := range map[string]error{
		"cut short":       second(shm.OpenFile[int32](s, dir+"/empty.npy")),
		"is a directory":  second(shm.OpenFile[int32](s, dir)),
		"a Go pointer":    second(shm.CreateFile[*int](s, dir+"/b.npy", nil)),
		"NumPy allows":    second(shm.CreateFile[int](s, dir+"/b.npy", make(shm.Shape, 65))),
		"never be filled": second(shm.CreateFile[int](s, dir+"/b.npy", nil, shm.ReadOnly())),
	} {
		assert.ErrorContains(t, err, want)
	}
	assert.Len(t, testenv.Must(os.ReadDir(dir)), 2)
}

func TestNewFileAppearsWholeOrNotAtAll(t *testing.T) {
	testenv.Tracing(t, tracing.Off)
	dir := t.TempDir()
	path := dir + "/a.npy"
	create := func(s *lifecycle.Scope) error { return second(shm.CreateFile[float64](s, path, shm.Shape{1000})) }
	open := func(s *lifecycle.Scope) error { return second(shm.OpenFile[float64](s, path)) }
	testenv.FailEveryCall(t, create, func(worked bool) {
		if worked {
			require.NoError(t, lifecycle.Run("open", open))
			require.NoError(t, os.Remove(path))
		}
		assert.Empty(t, testenv.Must(os.ReadDir(dir)))
	})
	require.NoError(t, lifecycle.Run("create", create))
	testenv.FailEveryCall(t, open, nil)
}

func TestFileThatAppearsMeanwhileIsNotOverwritten(t *testing.T) {
	s, dir := checked(t), t.TempDir()
	var once sync.Once
	restore := sys.Inject(func(string) error {
		once.Do(func() { testenv.Check(os.WriteFile(dir+"/a.npy", []byte("theirs"), 0o600)) })
		return nil
	})
	_, err := shm.CreateFile[int](s, dir+"/a.npy", nil)
	restore()
	assert.ErrorIs(t, err, fs.ErrExist)
	assert.Equal(t, "theirs", string(testenv.Must(os.ReadFile(dir+"/a.npy"))))
	assert.Len(t, testenv.Must(os.ReadDir(dir)), 1)
}
