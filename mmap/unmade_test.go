package mmap_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/mmap"
)

func TestNilAndZeroMappingGiveAnErrorOrNothing(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	// Each call is made with zero arguments, with good ones and with bad ones.
	never := func([]byte) error { t.Error("the function was called"); return nil }
	samples := [][]any{nil, {int64(1), []byte{1}, mmap.WillNeed, never}, {int64(-1), mmap.Advice(99)}}
	for _, m := range []*mmap.Mapping{nil, {}} {
		calls := map[string]any{
			"View":     func() (any, error) { return mmap.View[int](m) },
			"bad View": func() (any, error) { return mmap.View[string](m) },
		}
		v := reflect.ValueOf(m)
		for i := range v.NumMethod() {
			calls[v.Type().Method(i).Name] = v.Method(i).Interface()
		}
		for name, call := range calls {
			for _, sample := range samples {
				for _, result := range callWith(reflect.ValueOf(call), sample) {
					if err, _ := result.Interface().(error); result.Type() == reflect.TypeFor[error]() && name != "Close" {
						assert.ErrorIs(t, err, fs.ErrInvalid, name)
					} else {
						assert.Zero(t, result.Interface(), name)
					}
				}
			}
		}
	}
}

// callWith gives each parameter the value of its type, or zero if there is none.
func callWith(fn reflect.Value, values []any) []reflect.Value {
	args := make([]reflect.Value, fn.Type().NumIn())
	for i := range args {
		args[i] = reflect.Zero(fn.Type().In(i))
		for _, v := range values {
			if reflect.TypeOf(v) == args[i].Type() {
				args[i] = reflect.ValueOf(v)
			}
		}
	}
	return fn.Call(args)
}

func TestNilAndZeroArgumentsOfAConstructorAreErrors(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	path := filepath.Join(t.TempDir(), "new")
	refused := func(m *mmap.Mapping, err error) {
		t.Helper()
		assert.Nil(t, m)
		assert.Error(t, err)
	}
	for _, s := range []*lifecycle.Scope{nil, {}} {
		refused(mmap.Open(s, "unmade_test.go", nil))
		refused(mmap.Map(s, os.Stdin, nil))
		refused(mmap.Create(s, path, 1, nil))
		refused(mmap.Anonymous(s, 1, nil))
	}
	assert.NoFileExists(t, path)
	refused(mmap.Map(lifecycle.NewTestScope(t), nil))
	refused(mmap.Map(lifecycle.NewTestScope(t), new(os.File)))
}
