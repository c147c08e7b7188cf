package arena_test

import (
	"io/fs"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure/tenure/arena"
	"github.com/tenure/tenure/lifecycle"
)

func TestNilAndZeroArenaGiveAnErrorOrNothing(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	for _, a := range []*arena.Arena{nil, {}} {
		calls := map[string]any{
			"Alloc":        func() (any, error) { return arena.Alloc[byte](a) },
			"Slice":        func() (any, error) { return arena.Slice[int](a, 3) },
			"empty Slice":  func() (any, error) { return arena.Slice[byte](a, 0) },
			"bad Slice":    func() (any, error) { return arena.Slice[string](a, -1) },
			"AlignedSlice": func() (any, error) { return arena.AlignedSlice[byte](a, 1, 3) },
			"CString":      func() (any, error) { return arena.CString(a, "text") },
		}
		v := reflect.ValueOf(a)
		for i := range v.NumMethod() {
			calls[v.Type().Method(i).Name] = v.Method(i).Interface()
		}
		for name, call := range calls {
			fn := reflect.ValueOf(call)
			args := make([]reflect.Value, fn.Type().NumIn())
			for i := range args {
				args[i] = reflect.Zero(fn.Type().In(i))
			}
			for _, result := range fn.Call(args) {
				if err, _ := result.Interface().(error); result.Type() == reflect.TypeFor[error]() && name != "Close" {
					assert.ErrorIs(t, err, fs.ErrInvalid, name)
				} else {
					assert.Zero(t, result.Interface(), name)
				}
			}
		}
		_, err := a.Scope().Defer("entry", func() error { return nil })
		assert.Error(t, err)
	}
	for _, s := range []*lifecycle.Scope{nil, {}} {
		_, err := arena.New(s, nil)
		assert.Error(t, err)
	}
}
