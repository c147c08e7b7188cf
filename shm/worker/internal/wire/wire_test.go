package wire

import (
	"errors"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/mutants"
)

type tree struct {
	Name     string
	weights  []float32
	Children []*tree
	ByName   map[string][2]string
	When     time.Time
	Empty    []struct{}
}

var sample = tree{
	Name: "root", weights: []float32{1, 2}, Children: []*tree{nil, {weights: []float32{}}},
	ByName: map[string][2]string{"a": {"b", ""}, "": {}}, When: time.Date(2020, 1, 2, 3, 4, 5, 6, time.UTC), Empty: make([]struct{}, 3),
}

func encode[T any](t testing.TB, v T) (*Codec, []byte, error) {
	c, err := For(reflect.TypeFor[T](), false)
	require.NoError(t, err)
	var e Encoder
	err = c.Encode(&e, unsafe.Pointer(&v))
	return c, e.Buf, err
}

func TestValueArrivesEqual(t *testing.T) {
	c, buf, err := encode(t, sample)
	require.NoError(t, err)
	var got tree
	d := Decoder{Buf: buf}
	require.NoError(t, c.Decode(&d, unsafe.Pointer(&got)))
	assert.Equal(t, sample, got)
	assert.Empty(t, d.Buf)
}

func TestMessageThatIsCutShortIsAnError(t *testing.T) {
	c, buf, _ := encode(t, sample)
	for n := range buf {
		assert.ErrorIs(t, c.Decode(&Decoder{Buf: buf[:n]}, unsafe.Pointer(new(tree))), errGarbled)
	}
}

func FuzzMessageIsRefusedOrTravelsOnUnchanged(f *testing.F) {
	c, buf, _ := encode(f, sample)
	mutants.Add(f, buf)
	for i := range buf {
		f.Add(slices.Concat(buf[:i], []byte{^buf[i]}, buf[i+1:]))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		var first, second tree
		if err := c.Decode(&Decoder{Buf: message}, unsafe.Pointer(&first)); err != nil {
			require.ErrorIs(t, err, errGarbled)
			return
		}
		_, again, err := encode(t, first)
		if err != nil {
			require.ErrorContains(t, err, "zone offset") // Package time reads some that it will not write.
			return
		}
		require.NoError(t, c.Decode(&Decoder{Buf: again}, unsafe.Pointer(&second)))
		_, last, _ := encode(t, second)
		require.Len(t, last, len(again)) // The order of a map varies.
		require.Equal(t, []any{first.Name, first.ByName, first.When.Unix()}, []any{second.Name, second.ByName, second.When.Unix()})
	})
}

func BenchmarkRoundTrip(b *testing.B) {
	c, buf, _ := encode(b, sample)
	b.ReportAllocs()
	for b.Loop() {
		e := Encoder{Buf: buf[:0]}
		if errors.Join(c.Encode(&e, unsafe.Pointer(&sample)), c.Decode(&Decoder{Buf: e.Buf}, unsafe.Pointer(new(tree)))) != nil {
			b.Fatal("the sample did not travel")
		}
	}
}

func TestWhatCannotTravelIsNamed(t *testing.T) {
	type job struct{ Steps []struct{ Done chan int } }
	_, err := For(reflect.TypeFor[job](), true)
	assert.ErrorContains(t, err, "wire.job.Steps[].Done is chan int")
	_, err = For(reflect.TypeFor[*os.File](), true)
	assert.Error(t, err)

	loop := &tree{}
	loop.Children = []*tree{loop, loop}
	_, _, err = encode(t, loop)
	assert.ErrorIs(t, err, errTooDeep)
	_, _, err = encode(t, make([]int64, MaxSize/8+1))
	assert.ErrorIs(t, err, errTooLarge)
	_, _, err = encode(t, struct {
		Bulk []byte
		Nils []*int
	}{make([]byte, MaxSize-100), make([]*int, 200)})
	assert.ErrorIs(t, err, errTooLarge)
	_, err = For(reflect.TypeFor[netip.Addr](), true)
	assert.ErrorContains(t, err, "whose identity")
}
