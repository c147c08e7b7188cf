package wire

import (
	"math/rand/v2"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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

func encode[T any](t *testing.T, v T) (*Codec, []byte, error) {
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

func TestGarbledMessageIsAnErrorAtWorst(t *testing.T) {
	c, buf, _ := encode(t, sample)
	for n := range buf {
		assert.ErrorIs(t, c.Decode(&Decoder{Buf: buf[:n]}, unsafe.Pointer(new(tree))), errGarbled)
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		garbled := slices.Clone(buf)
		garbled[random.IntN(len(buf))] = byte(random.Uint32())
		assert.NotPanics(t, func() { _ = c.Decode(&Decoder{Buf: garbled}, unsafe.Pointer(new(tree))) })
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
