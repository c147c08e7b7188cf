package heapdump

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
)

// encode writes the fields of records as the runtime does.
func encode(fields ...any) (data []byte) {
	for _, field := range fields {
		switch field := field.(type) {
		case int:
			data = binary.AppendUvarint(data, uint64(field))
		case string:
			data = append(binary.AppendUvarint(data, uint64(len(field))), field...)
		}
	}
	return data
}

func FuzzADumpIsWholeOnlyWithItsEnd(f *testing.F) {
	words := string(binary.NativeEndian.AppendUint64(make([]byte, 200), 0x2000))
	object := encode(tagObject, 0x1000, words, 1, 0, 1, 200, 0)
	goroutine := encode(tagGoroutine, 1, 2, 3, 4, 5, 0, 0, 0, "select", 0x2008, 7, 0, 0, tagFrame, 0x2000, 0, 0, words, 1, 2, 3, "main.f", 1, 200, 0, tagThread, 7, 0, 99)
	profile := encode(tagBucket, 1, 16, 1, "main.f", "f.go", 3, 1, 0, tagSample, 0x1000, 1)
	for _, seed := range [][]byte{nil, object, goroutine, profile} {
		seed = append(seed, tagEnd)
		assert.True(f, (&Dump{append([]byte(header), seed...)}).walk(visitor{}))
		f.Add(seed)
	}
	f.Add([]byte{0x80, 0x80})                                 // A number that is cut short is no end.
	f.Add(encode(tagObject, 0x1000, words, 1, -1, 0, tagEnd)) // This offset wraps around.
	f.Fuzz(func(t *testing.T, records []byte) {
		d := &Dump{append([]byte(header), records...)}
		d.Words(func(uintptr, bool) {})
		if d.walk(visitor{}) {
			d.data = d.data[:len(d.data)-1]
			assert.False(t, d.walk(visitor{}), "it is cut short")
		}
	})
}
