package npy

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/layout"
	"github.com/tenure/tenure/internal/test/mutants"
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
		plan, err := h.Plan(reflect.TypeFor[float64](), 1000)
		require.NoError(t, err, dict)
		assert.NoError(t, plan.Mappable(), dict)
	}
}

func TestMalformedHeaderIsRefused(t *testing.T) {
	const start = `{'descr': '<f8', 'fortran_order': False, 'shape': `
	for _, dict := range []string{
		"", "{}", start + "(3)}", start + "(-1,)}", start + "(010,)}", start + "(1e3,)}", start + "(99999999999999999999,)}", start + "(3,)",
		start + "(3,)} x", start + "(3,), 'shape': (4,)}", start + "(3,), 'more': 1}", start + "(" + strings.Repeat("1,", 65) + ")}",
		`{'descr': [('a', '<f8'), ('a', '<f8')], 'fortran_order': False, 'shape': ()}`, `{'descr': [('a', '<f8', 3)], 'fortran_order': False, 'shape': ()}`,
		`{'descr': ` + strings.Repeat("[('a', ", 40) + `'<f8'` + strings.Repeat(")]", 40) + `, 'fortran_order': False, 'shape': ()}`,
		`{'descr': '<f8[s]', 'fortran_order': False, 'shape': ()}`, `{'descr': '<f8`,
		`{'descr': '', 'fortran_order': False, 'shape': ()}`, `{'descr': '<f8', 'fortran_order': 0, 'shape': ()}`,
	} {
		_, err := Parse(file(dict))
		assert.ErrorContains(t, err, "malformed", dict)
	}
	for start, want := range map[string]string{
		"": "cut short", magic + "\x02\x00\x01": "cut short", magic + "\x04\x00xxxx": "version is 4.0",
		magic + "\x02\x00\xff\xff\xff\xff": "above the limit of 65536", "1,2,3\n": "not an .npy", "\x80\x04": "is a pickle",
		string(file(`{'descr': [('a', '<f8', (65536, 65536))], 'fortran_order': False, 'shape': ()}`)): "above the limit of 64 MiB",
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

type particle struct {
	ID   int16 `npy:"id's \"é\""`
	Pos  [2]float32
	Name [3]rune
	Spin struct{ Up bool }
	Age  time.Duration
}

func FuzzParse(f *testing.F) {
	for dict := range spellings {
		mutants.Add(f, append(file(dict), make([]byte, 48)...))
	}
	mutants.Add(f, append(file(`{'descr': [((u'title', 'id\'s "\xe9"'), '>u8'), ('', '|V3'), ('pos', '<f2', (2,)), ('name', '|S2'), `+
		`('spin', [('up', '<c8')]), ('age', '<m8[5s]')], 'fortran_order': True, 'shape': (2, 2)}`), make([]byte, 132)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := Parse(data)
		if err != nil {
			return
		}
		for _, goType := range []reflect.Type{reflect.TypeFor[float64](), reflect.TypeFor[[3]int8](), reflect.TypeFor[particle]()} {
			plan, err := h.Plan(goType, int64(len(data)))
			if err != nil {
				continue
			}
			_, size, err := layout.Extent(plan.Shape, goType.Size())
			if err != nil || size > 1<<20 {
				continue
			}
			if err := plan.Read(make([]byte, size), bytes.NewReader(data[h.Offset:])); err != nil {
				require.ErrorContains(t, err, "cannot hold unchanged")
			}
			header, err := Encode(goType, plan.Shape)
			if err != nil {
				require.ErrorContains(t, err, "axes")
				continue
			}
			again, err := Parse(header)
			require.NoError(t, err)
			replan, err := again.Plan(goType, int64(len(header)+size))
			require.NoError(t, err)
			require.NoError(t, replan.Mappable())
			require.True(t, slices.Equal(plan.Shape, replan.Shape))
		}
	})
}
