//go:build linux || darwin

package shm_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/sys"
	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/mmap"
	"github.com/tenure/tenure/shm"
)

func init() {
	roles["attacher"] = func([]string) {
		a := testenv.Must(shm.Attach[int](lifecycle.NewScope("child"), os.NewFile(3, "array"), shm.Shape{2}))
		answer(fmt.Sprint(a.Data()[0], " ", a.Set(9, 1) == nil))
	}
}

func TestChildAttachesAnInheritedDescriptor(t *testing.T) {
	testenv.Native(t)
	cases := map[string]shm.Option{"7 true [7 9]": nil}
	if narrowsDescriptors {
		cases["7 false [7 0]"] = shm.ReadOnly()
	}
	for want, opt := range cases {
		s := checked(t)
		a := testenv.Must(shm.NewArray[int](s, shm.Shape{2}))
		a.Data()[0] = 7
		cmd := testenv.Command("attacher")
		cmd.ExtraFiles = []*os.File{testenv.Must(a.File(s, opt))}
		assert.Error(t, cmd.ExtraFiles[0].Truncate(0), "it is sealed")
		_, ask := converse(t, s, cmd)
		require.NoError(t, cmd.ExtraFiles[0].Close())
		assert.Equal(t, want, fmt.Sprint(ask(""), " ", a.Data()))
	}
}

func socketPair(s *lifecycle.Scope, kind int) (conns [2]*net.UnixConn) {
	for i, fd := range testenv.Must(syscall.Socketpair(syscall.AF_UNIX, kind, 0)) {
		f := os.NewFile(uintptr(fd), "pair")
		conns[i] = testenv.Must(net.FileConn(f)).(*net.UnixConn)
		testenv.Check(f.Close())
		testenv.Must(s.Add("conn", conns[i]))
	}
	return conns
}

func TestArrayTravelsOverASocketWithItsTypeAndShape(t *testing.T) {
	type pose struct {
		X  [3]float32
		ID int32
	}
	s := checked(t)
	for _, kind := range socketKinds {
		conns := socketPair(s, kind)
		a := testenv.Must(shm.NewArray[pose](s, shm.Shape{2, 5}))
		file := testenv.Must(shm.CreateFile[int16](s, t.TempDir()+"/a.npy", shm.Shape{3}))
		require.NoError(t, errors.Join(a.Send(conns[0]), a.Send(conns[0]), file.Send(conns[0], shm.ReadOnly()), conns[0].CloseWrite()))

		assert.ErrorContains(t, second(shm.Receive[[4]float32](s, conns[1])), "use the sender's type")
		got := testenv.Must(shm.Receive[pose](s, conns[1]))
		require.NoError(t, errors.Join(a.Set(pose{ID: 4}, 1, 2), a.Close()))
		assert.Equal(t, pose{ID: 4}, testenv.Must(got.At(1, 2)))
		reader := testenv.Must(shm.Receive[int16](s, conns[1]))
		file.Data()[2] = 6
		assert.Equal(t, []int16{0, 0, 6}, reader.Data())
		assert.ErrorIs(t, reader.Set(1, 0), mmap.ErrFault)
		assert.ErrorIs(t, second(shm.Receive[pose](s, conns[1])), io.EOF)
	}
}

func TestPythonReceivesOverASocket(t *testing.T) {
	s, dir := checked(t), t.TempDir()
	py := python(t, s, dir)
	t.Chdir(dir) // The whole path may be too long for a socket.
	l := testenv.Must(net.ListenUnix("unix", &net.UnixAddr{Name: "s"}))
	defer l.Close()
	py("(k := socket.socket(socket.AF_UNIX)).connect('s')")
	conn := testenv.Must(l.AcceptUnix())
	defer conn.Close()
	a := testenv.Must(shm.NewArray[float32](s, shm.Shape{1, 2}))
	a.Data()[1] = 2.5
	require.NoError(t, a.Send(conn))
	py("(got := socket.recv_fds(k, 1024, 1)), (p := json.loads(got[0]))")
	assert.Equal(t, "[[0.0, 2.5]]", py("np.ndarray(p['shape'], p['type'], mmap.mmap(got[1][0], 8), p['offset']).tolist()"))
}

func TestCOpensANameWithShmOpen(t *testing.T) {
	s, name, program := checked(t), uniqueName(), t.TempDir()+"/read"
	cc := exec.Command("cc", "-x", "c", "-o", program, "-")
	if runtime.GOOS == "linux" {
		cc.Args = append(cc.Args, "-lrt")
	}
	cc.Stdin = bytes.NewBufferString(`#include <fcntl.h>
#include <sys/mman.h>
int main(int argc, char **argv) { return ((int *)mmap(0, 8, PROT_READ, MAP_SHARED, shm_open(argv[1], O_RDONLY, 0), 0))[1] != 42; }`)
	if out, err := cc.CombinedOutput(); err != nil {
		testenv.Missing(t, fmt.Sprintf("a C compiler (Debian: gcc): %v %s", err, out))
	}
	testenv.Must(shm.CreateNamed[int32](s, name, shm.Shape{2})).Data()[1] = 42
	assert.NoError(t, exec.Command(program, "/"+name).Run())
}

func TestOnlyTheNamesOfAKilledOwnerAreStale(t *testing.T) {
	testenv.Native(t)
	s, prefix := checked(t), uniqueName()
	mine := testenv.Must(shm.CreateNamed[int](s, prefix+"-mine", nil))
	require.NoError(t, testenv.Must(mine.File(s)).Close())
	require.NoError(t, testenv.Must(shm.OpenNamed[int](s, prefix+"-mine", nil)).Close())
	owner, ask := converse(t, s, testenv.Command("creator", prefix+"-theirs"))
	ask("")
	attached := testenv.Must(shm.OpenNamed[int](s, prefix+"-theirs", nil))
	assert.Empty(t, testenv.Must(shm.RemoveStale(prefix)))

	require.NoError(t, owner.Signal(os.Kill))
	assert.Error(t, owner.Wait(t.Context()))
	_, err := shm.CreateNamed[int](s, prefix+"-theirs", nil)
	assert.ErrorIs(t, err, fs.ErrExist)
	assert.ErrorContains(t, err, "RemoveStale")
	assert.Equal(t, []string{prefix + "-theirs"}, testenv.Must(shm.StaleNames(prefix)))
	assert.Equal(t, []string{prefix + "-theirs"}, testenv.Must(shm.RemoveStale(prefix)))
	assert.Empty(t, testenv.Must(shm.StaleNames(prefix)))
	assert.True(t, exists(prefix+"-mine"))
	assert.NoError(t, attached.Set(1))
}

func TestBadSharingInput(t *testing.T) {
	s := checked(t)
	conns := socketPair(s, syscall.SOCK_STREAM)
	testenv.Must(io.WriteString(conns[0], "hello"))
	a := testenv.Must(shm.NewArray[int](s, nil))
	null := testenv.Must(os.Open(os.DevNull))
	defer null.Close()
	closed := testenv.Must(a.File(s))
	require.NoError(t, closed.Close())
	for want, errs := range map[string][]error{
		"there is no file":   {second(shm.Attach[int](s, nil, nil))},
		"while it is open":   {second(shm.Attach[int](s, closed, nil))},
		"has a header":       {second(testenv.Must(shm.CreateFile[int](s, t.TempDir()+"/a.npy", nil)).File(s))},
		"would reuse":        {second(testenv.Must(pages(s, testenv.Must(shm.NewStore(s, 1)), 0)).File(s))},
		"needs 800000":       {second(shm.Attach[int64](s, testenv.Must(a.File(s)), shm.Shape{100_000}))},
		"not a regular file": {second(shm.Attach[int](s, null, nil))},
		"is nil":             {a.Send(nil), second(shm.Receive[int](s, nil))},
		"no scope was given": {second(shm.Receive[int](nil, conns[1]))},
		"not an array":       {second(shm.Receive[int](s, conns[1]))},
	} {
		for _, err := range errs {
			assert.ErrorContains(t, err, want)
		}
	}
}

func TestEverySystemCallOfSharingMayFail(t *testing.T) {
	testenv.Tracing(t, tracing.Off)
	a := testenv.Must(shm.CreateNamed[int](checked(t), uniqueName(), nil))
	testenv.FailEveryCall(t, func(s *lifecycle.Scope) error {
		f, err := a.File(s)
		if err == nil {
			err = second(shm.Attach[int](s, f, nil))
		}
		conns := socketPair(s, syscall.SOCK_STREAM)
		sent := a.Send(conns[0])
		if sent == nil {
			sent = second(shm.Receive[int](s, conns[1]))
		}
		return errors.Join(err, sent)
	}, nil)
}

// FuzzAttach gives any description, and any content, to each way in.
func FuzzAttach(f *testing.F) {
	f.Add([]byte(`{"version":1,"type":"<i8","shape":[2,2],"offset":8}`), make([]byte, 40))
	f.Add([]byte(`{"version":1,"type":"<i8","shape":[9],"offset":-8}`), []byte("\x93NUMPY\x01\x00\x36\x00{'descr':'<i8','fortran_order':False,'shape':(1,)}    12345678"))
	f.Fuzz(func(t *testing.T, parcel, content []byte) {
		s := checked(t)
		file := testenv.Must(os.Create(t.TempDir() + "/fuzz"))
		defer file.Close()
		testenv.Must(file.Write(content))
		conns := socketPair(s, syscall.SOCK_STREAM)
		_, _, err := conns[0].WriteMsgUnix(append(bytes.Clone(parcel), bytes.Repeat([]byte(" "), 1024)...)[:1024], sys.Rights(int(file.Fd())), nil)
		require.NoError(t, err)
		for _, open := range []func() (*shm.Array[int64], error){
			func() (*shm.Array[int64], error) { return shm.Receive[int64](s, conns[1]) },
			func() (*shm.Array[int64], error) { return shm.OpenFile[int64](s, file.Name()) },
			func() (*shm.Array[int64], error) { return shm.Attach[int64](s, file, shm.Shape{len(parcel)}) },
		} {
			if a, err := open(); err == nil {
				require.LessOrEqual(t, 8*len(a.Data()), len(content))
				require.NoError(t, a.Use(func(data []int64) error { clear(data); return nil }))
			}
		}
	})
}
