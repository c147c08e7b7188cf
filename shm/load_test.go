//go:build linux || darwin || windows

package shm_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/internal/tracing"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/mmap"
	"github.com/tenure/tenure/shm"
)

// A notebook is a Python process that saves files for a test.
type notebook struct {
	*testing.T
	scope *lifecycle.Scope
	dir   string
	py    func(format string, args ...any) string
}

func newNotebook(t *testing.T) notebook {
	s, dir := checked(t), t.TempDir()
	return notebook{t, s, dir, python(t, s, dir)}
}

// load has NumPy save the value of an expression, and loads that.
func load[T any](n notebook, expression string) ([]T, error) {
	n.py("np.save('x.npy', %s)", expression)
	a, err := shm.Load[T](n.scope, n.dir+"/x.npy")
	return slices.Clone(a.Data()), errors.Join(err, a.Close())
}

func loads[T any](n notebook, expression string, want ...T) {
	n.Helper()
	got, err := load[T](n, expression)
	assert.NoError(n, err, expression)
	assert.Equal(n, fmt.Sprint(want), fmt.Sprint(got), expression)
}

func refuses[T any](n notebook, expression, want string) {
	n.Helper()
	assert.ErrorContains(n, second(load[T](n, expression)), want, expression)
}

func TestLoadGivesRowMajorOrderWhateverTheFileHas(t *testing.T) {
	n := newNotebook(t)
	for _, shape := range []string{"()", "(0,)", "(3, 0, 2)", "(7,)", "(2, 3)", "(1, 5, 1, 4, 3)", "(70001, 3)", "(3, 300, 211)"} {
		for _, dtype := range []string{"<i4", ">i4", ">f8"} {
			for _, order := range []string{"C", "F"} {
				got := testenv.Must(load[int32](n, fmt.Sprintf("np.arange(np.prod(%s)).reshape(%[1]s).astype('%s', order='%s')", shape, dtype, order)))
				assert.Equal(t, n.py("np.load('x.npy').size"), fmt.Sprint(len(got)))
				for i, v := range got {
					if v != int32(i) {
						t.Fatalf("%s %s %s: element %d is %d", shape, dtype, order, i, v)
					}
				}
			}
		}
	}
	loads[int](n, "np.arange(6).reshape(2, 3).T", 0, 3, 1, 4, 2, 5)
	loads[int](n, "np.arange(6).reshape(2, 3)[:, [True, False, True]]", 0, 2, 3, 5)
	loads(n, "np.arange(6).reshape(2, 3).T", [2]int8{0, 3}, [2]int8{1, 4}, [2]int8{2, 5})
	refuses[[2]int8](n, "np.zeros((2, 3))", "does not end in the [2]")

	large := testenv.Must(load[uint32](n, "np.arange(1_300_001, dtype='u4')"))
	assert.True(t, slices.IsSorted(large) && large[1_300_000] == 1_300_000)
}

func TestLoadConvertsExactlyTheNumbersThatStayTheSame(t *testing.T) {
	n := newNotebook(t)
	// Python compares its integers and floats exactly, which makes it the judge.
	n.py("(edges := [0, 1, -1, 2, 127, 128, -128, -129, 255, 256, 2**24 + 1, 2**31, -2**31, 2**53 + 1, 2**63 - 1, 2**63, -2**63, 2**64 - 1, 2**64, .5, .1, 1e39, np.inf, 1j]), " +
		"__import__('warnings').simplefilter('ignore'), (cast := lambda v, t: np.array(v.real if np.dtype(t).kind != 'c' else v).astype(t) if v != 2**64 else np.array(2.**64).astype(t))")
	loaders := map[string]func(string) (string, error){
		"bool": loadText[bool](n), "i1": loadText[int8](n), "u1": loadText[uint8](n), "i4": loadText[int32](n), "i8": loadText[int64](n),
		"u8": loadText[uint64](n), "f4": loadText[float32](n), "f8": loadText[float64](n), "c8": loadText[complex64](n),
	}
	for k := range 24 {
		if testing.Short() && k%4 != 1 {
			continue
		}
		for _, from := range []string{"bool", ">i2", "u4", "i8", ">u8", ">f4", "f8", ">c16"} {
			n.py("np.save('x.npy', (v := cast(edges[%d], '%s')))", k, from)
			for to, load := range loaders {
				text, err := load(n.dir + "/x.npy")
				if err != nil {
					require.ErrorContains(t, err, "cannot hold unchanged")
					text = "cast(v.item(), '" + to + "').item()"
				}
				require.Equal(t, fmt.Sprint(err == nil), strings.ToLower(n.py("v.item() == %s", text)), "%s from %s to %s", n.py("v"), from, to)
			}
		}
	}
	loads(n, "np.array([np.nan, -0.0, -np.inf])", float32(math.NaN()), float32(math.Copysign(0, -1)), float32(math.Inf(-1)))
	refuses[int](n, "np.array([np.nan])", "float64 NaN")
	refuses[float32](n, "np.array([[1, 2, 3], [.1, 5, 6]]).T", "element [0 1] is the float64 0.1, which float32 cannot hold")
	refuses[uint8](n, "np.array([[1, 2, 3], [4, 5, -6]])", "element [1 2] is the int64 -6")

	halves := testenv.Must(load[float32](n, "np.arange(2**16, dtype='u2').view('f2')"))
	for i, want := range testenv.Must(load[float32](n, "np.load('x.npy').astype('f4')")) {
		require.Equal(t, fmt.Sprint(want), fmt.Sprint(halves[i]), i)
	}
}

// loadText returns a function that gives a file's one value as a Python expression.
func loadText[T any](n notebook) func(path string) (string, error) {
	return func(path string) (string, error) {
		a, err := shm.Load[T](n.scope, path)
		if err != nil {
			return "", err
		}
		var text string
		switch v := any(a.Data()[0]).(type) {
		case float32, float64:
			text = fmt.Sprintf("float.fromhex('%x')", v)
		case complex64:
			text = fmt.Sprintf("complex(float.fromhex('%x'), float.fromhex('%x'))", real(v), imag(v))
		default:
			text = strings.NewReplacer("true", "1", "false", "0").Replace(fmt.Sprint(v))
		}
		return text, a.Close()
	}
}

func TestLoadGivesTimesAndStrings(t *testing.T) {
	n := newNotebook(t)
	loads[int64](n, "np.array(['1970-01-03', 'NaT'], 'M8[D]')", 2, math.MinInt64)
	loads[int32](n, "np.array([3], '>m8[Y]')", 3)
	loads(n, "np.array([3, -1], '>m8[5m]')", 15*time.Minute, -5*time.Minute)
	refuses[time.Duration](n, "np.array([1], 'm8[M]')", "no duration in a unit from weeks")
	refuses[time.Duration](n, "np.array([1], 'M8[s]')", "datetime64[s]")
	refuses[time.Duration](n, "np.array([10**6], 'm8[D]')", "cannot hold")
	refuses[time.Duration](n, "np.array(['NaT'], 'm8[ns]')", "is NaT")
	refuses[float64](n, "np.array([1], 'M8[s]')", "use int64")

	loads(n, "np.array([b'ab', b'c'])", [3]byte{'a', 'b'}, [3]byte{'c'})
	loads(n, "np.array(['é€'], '>U2')", [2]rune{'é', '€'})
	refuses[[1]byte](n, "np.array([b'ab'])", "use [2]byte")
	refuses[float64](n, "np.array(['1.5'])", "use [3]rune")
	refuses[[3]float32](n, "np.array(['1.5'])", "use [3]rune")
	refuses[[8]byte](n, "np.array(['µm'])", "use [2]rune")
	refuses[[8]rune](n, "np.array([b'ab'])", "use [2]byte")
	loads(n, `np.array([b'\xff'])`, [1]int8{-1})
}

type body struct {
	Alive bool
	PosX  float64
	Spin  [2]struct{ Up, down int16 }
	_     int32
	Größe uint8 `npy:"größe's €"`
}

func TestRecordsMatchStructsByName(t *testing.T) {
	n := newNotebook(t)
	want := body{Alive: true, PosX: 1.5, Spin: [2]struct{ Up, down int16 }{{1, 2}, {3, 4}}, Größe: 9}
	const fields = `[("größe's €", '>i8'), ('note', 'U4'), (('A title', 'pos_x'), 'f2'), ('spin', [('down', 'u1'), ('up', 'f4')], (2,)), ('alive', '?')]`
	n.py("__import__('warnings').simplefilter('ignore')")
	for _, align := range []string{"False", "True"} {
		loads(n, "np.array([(9, 'hi', 1.5, [(2, 1), (4, 3)], True)] * 2, np.dtype("+fields+", align="+align+"))", want, want)
	}
	assert.ErrorContains(t, second(shm.OpenFile[body](n.scope, n.dir+"/x.npy")), "not laid out as shm_test.body is")
	loads(n, "np.array([(1, 2)], [('é', 'i4'), ('b', 'i4')])[['é']]", struct{ É int }{1})

	type point struct{ X, Y int8 }
	refuses[point](n, "np.zeros(1, [('x', 'i1'), ('z', 'i1')])", `no field for shm_test.point.Y; give that a tag`)
	refuses[point](n, "np.zeros(1, [('x', 'i1'), ('x_', 'i1'), ('y', 'i1')])", `could be its field "x" or "x_"`)
	refuses[point](n, "np.zeros(1, [('x', 'i1', (2,)), ('y', 'i1')])", `field "x" has the shape [2]`)
	refuses[point](n, "np.array([(0, 0), (1, 300)], [('x', 'i4'), ('y', 'i4')])", `element [1]["y"] is the int32 300`)
	refuses[point](n, "np.zeros(1, [('x', 'i1'), ('y', 'i1'), ('z', 'O')])", `pickled Python objects in its field "z"`)
	refuses[struct{ Ab, AB int8 }](n, "np.zeros(1, [('ab', 'i1')])", "both Ab and AB")
	refuses[struct{ point }](n, "np.zeros(1, [('x', 'i1'), ('y', 'i1')])", "the embedded shm_test.point")
	loads(n, "np.array([(1,)], [('x', 'i1')])", struct {
		X int
		Y int `npy:"-"`
	}{X: 1})
	refuses[point](n, "np.zeros((1, 2), 'i1')", "not records")

	// What Go writes, NumPy reads by name, and writes again as a file that Go can map.
	ours := testenv.Must(shm.CreateFile[body](n.scope, n.dir+"/ours.npy", shm.Shape{2}))
	require.NoError(t, errors.Join(ours.Set(want, 1), ours.Save(n.dir+"/saved.npy")))
	for _, name := range []string{"ours", "saved"} {
		assert.Equal(t, "(True, 1.5, [2, 4], 9)", n.py(`((a := np.load('%s.npy', mmap_mode='r'))[1]['Alive'].item(), a[1]['PosX'].item(), a['Spin'][1]['down'].tolist(), a["größe's €"][1].item())`, name))
		n.py("np.save('again.npy', a)")
		again := testenv.Must(shm.OpenFile[body](n.scope, n.dir+"/again.npy"))
		assert.Equal(t, []body{{}, want}, again.Data())
		require.NoError(t, again.Close())
	}
}

func TestLoadReadsArchives(t *testing.T) {
	n := newNotebook(t)
	path := n.dir + "/x.npz"
	n.py("(a := np.arange(60000).reshape(2, -1).T).size, (zipfile := __import__('zipfile')).ZIP_LZMA")
	for _, save := range []string{"savez", "savez_compressed"} {
		n.py("np.%s('x.npz', a)", save)
		only := testenv.Must(shm.Load[int32](n.scope, path))
		assert.Equal(t, []any{shm.Shape{30000, 2}, []int32{0, 30000, 1}}, []any{only.Shape(), only.Data()[:3]})

		n.py("np.%s('x.npz', a=a, b=np.array([7]), objects=np.array([None]))", save)
		for _, name := range []string{"b", "b.npy"} {
			assert.Equal(t, []int{7}, testenv.Must(shm.Load[int](n.scope, path, shm.Member(name))).Data())
		}
		assert.ErrorContains(t, second(shm.Load[int](n.scope, path)), `one of ["a" "b" "objects"] with the option shm.Member`)
		assert.ErrorContains(t, second(shm.Load[int](n.scope, path, shm.Member("c"))), `no array "c"`)
		assert.ErrorContains(t, second(shm.Load[int](n.scope, path, shm.Member("objects"))), "pickled")

		whole := testenv.Must(os.ReadFile(path))
		flipped := slices.Clone(whole)
		flipped[len(whole)/2] ^= 1
		for _, damaged := range [][]byte{flipped, whole[:len(whole)-1], whole[:100]} {
			require.NoError(t, os.WriteFile(path, damaged, 0o600))
			assert.ErrorContains(t, second(shm.Load[int64](n.scope, path, shm.Member("a"))), "damaged or cut short")
			assert.ErrorContains(t, second(shm.Load[int8](n.scope, path, shm.Member("a"))), "damaged or cut short")
		}
	}
	n.py("np.save('x.npy', a), np.savez('empty.npz')")
	n.py("(z := zipfile.ZipFile('x.npz', 'w', zipfile.ZIP_LZMA)).write('x.npy'), z.close()")
	for want, err := range map[string]error{
		"compressed as NumPy does not": second(shm.Load[int](n.scope, path)),
		"holds no .npy file":           second(shm.Load[int](n.scope, n.dir+"/empty.npz")),
		"leave out the option Member":  second(shm.Load[int](n.scope, n.dir+"/x.npy", shm.Member("a"))),
		"Member is for Load alone":     second(shm.OpenFile[int](n.scope, n.dir+"/x.npy", shm.Member("a"))),
	} {
		assert.ErrorContains(t, err, want)
	}
}

func TestLoadRefusesWhatClaimsTooMuchBeforeItAllocates(t *testing.T) {
	n := newNotebook(t)
	n.py("(claim := lambda name, n: (np.lib.format.write_array_header_1_0(f := open(name, 'wb'), dict(descr='u1', fortran_order=False, shape=(n,))), f)[1])")
	n.py("claim('short.npy', 2**30).close(), np.savez_compressed('zeros.npz', np.zeros(2**24, 'u1'))")
	n.py("(z := __import__('zipfile').ZipFile('liar.npz', 'w', 8)).write('short.npy'), setattr(z.filelist[0], 'file_size', 2**30 + 128), z.close()")
	limited := n.scope.Child("limited", lifecycle.Limit(lifecycle.Usage{Bytes: 1 << 20}))
	for name, want := range map[string]string{"short.npy": "cut short", "liar.npz": "more than it could hold", "zeros.npz": "limit", ".": "is a directory"} {
		assert.ErrorContains(t, second(shm.Load[uint8](limited, n.dir+"/"+name)), want)
	}
	require.NoError(t, testenv.Must(mmap.Create(n.scope, n.dir+"/sparse.npy", 1, mmap.Sparse())).Close())
	n.py("np.lib.format.write_array_header_1_0(f := open('sparse.npy', 'r+b'), dict(descr='u1', fortran_order=False, shape=(2**42,))), f.close()")
	require.NoError(t, os.Truncate(n.dir+"/sparse.npy", 1<<42+128))
	assert.Regexp(t, "has available|64-bit program", second(shm.Load[uint8](n.scope, n.dir+"/sparse.npy")))
	assert.ErrorIs(t, second(shm.Load[uint8](limited, n.dir+"/missing")), fs.ErrNotExist)
	lifecycle.AssertEmpty(t, limited)
}

func TestLoadTakesTheOptionsOfAnArray(t *testing.T) {
	s, path := checked(t), t.TempDir()+"/a.npy"
	file := testenv.Must(shm.CreateFile[int](s, path, nil))
	require.NoError(t, file.Set(7))
	store := testenv.Must(shm.NewStore(s, 1<<20))
	stored := testenv.Must(shm.Load[float32](s, path, shm.In(store)))
	assert.Equal(t, []any{[]float32{7}, 1}, []any{stored.Data(), store.Stats().Arrays})
	assert.ErrorContains(t, second(shm.Load[int](s, path, shm.In(store), shm.ReadOnly())), "leave out")

	fixed := testenv.Must(shm.Load[int](s, path, shm.ReadOnly()))
	assert.Equal(t, []any{[]int{7}, false}, []any{fixed.Data(), fixed.Writable()})
	assert.ErrorIs(t, fixed.Set(1), mmap.ErrFault)

	testenv.Tracing(t, tracing.Off)
	testenv.FailEveryCall(t, func(s *lifecycle.Scope) error { return second(shm.Load[int](s, path, shm.ReadOnly())) }, nil)

	// One of over a huge page is reserved as it is read, with huge pages or without.
	large := testenv.Must(shm.NewArray[int32](s, shm.Shape{600_000}))
	large.Data()[599_999] = 7
	require.NoError(t, errors.Join(file.Close(), large.Save(path)))
	testenv.FailEveryCall(t, func(s *lifecycle.Scope) error {
		a, err := shm.Load[int32](s, path)
		if err == nil {
			assert.True(t, slices.Equal(large.Data(), a.Data()))
		}
		return err
	}, nil, "madvise")
}
