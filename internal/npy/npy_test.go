package npy

import (
	"encoding/binary"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func file(dict string) []byte {
	dict += strings.Repeat(" ", (64-(len(dict)+11)%64)%64) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(magic+"\x01\x00"), uint16(len(dict))), dict...)
}

var spellings = map[string][]int{
	`{'descr': '<f8', 'fortran_order': False, 'shape': (2, 3), }`: {2, 3},
	`{"shape":(6,),"fortran_order":True,"descr":"=f8"}`:           {6},
	"{'descr':'f8',\n'fortran_order':True,'shape':(1L, 6L, 1L)}":  {1, 6, 1},
	`{'descr': '<f8', 'fortran_order': False, 'shape': ()}`:       nil,
}

func TestEverySpellingOfAHeaderIsRead(t *testing.T) {
	for dict, shape := range spellings {
		h, err := Parse(file(dict))
		require.NoError(t, err, dict)
		assert.Equal(t, shape, h.Shape)
		_, err = h.Check(reflect.TypeFor[float64](), 1000)
		assert.NoError(t, err, dict)
	}
}

func TestMalformedHeaderIsRefused(t *testing.T) {
	const start = `{'descr': '<f8', 'fortran_order': False, 'shape': `
	for _, dict := range []string{
		"", "{}", start + "(3)}", start + "(-1,)}", start + "(010,)}", start + "(1e3,)}", start + "(99999999999999999999,)}", start + "(3,)",
		start + "(3,)} x", start + "(3,), 'shape': (4,)}", start + "(3,), 'more': 1}", start + "(" + strings.Repeat("1,", 65) + ")}",
		`{'descr': '', 'fortran_order': False, 'shape': ()}`, `{'descr': '<f8', 'fortran_order': 0, 'shape': ()}`,
	} {
		_, err := Parse(file(dict))
		assert.ErrorContains(t, err, "malformed", dict)
	}
	for start, want := range map[string]string{
		"": "cut short", magic + "\x02\x00\x01": "cut short", magic + "\x04\x00xxxx": "version is 4.0",
		magic + "\x02\x00\xff\xff\xff\xff": "above the limit of 65536", "1,2,3\n": "not an .npy",
	} {
		_, err := Parse([]byte(start))
		assert.ErrorContains(t, err, want)
	}
}

func TestAxisBeyond32BitsIsNotCalledMalformed(t *testing.T) {
	h, err := Parse(file(`{'descr': '|u1', 'fortran_order': False, 'shape': (4294967297,)}`))
	if strconv.IntSize == 32 {
		assert.ErrorContains(t, err, "64-bit program")
		assert.NotContains(t, err.Error(), "malformed")
		return
	}
	require.NoError(t, err)
	assert.Equal(t, int64(1<<32+1), int64(h.Shape[0]))
}

func FuzzParse(f *testing.F) {
	for dict := range spellings {
		f.Add(file(dict))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := Parse(data)
		if err != nil {
			return
		}
		float := reflect.TypeFor[float64]()
		count, err := h.Check(float, int64(len(data))+1<<20)
		if err != nil {
			return
		}
		require.LessOrEqual(t, h.Offset+8*count, len(data)+1<<20)
		header, err := Encode(float, h.Shape)
		require.NoError(t, err)
		again, err := Parse(header)
		require.NoError(t, err)
		require.Equal(t, h.Shape, again.Shape)
	})
}
