package testenv

import (
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"testing"

	"github.com/tenure/tenure/internal/errs"
)

// CallUnmade calls every method of a nil *T and of a zero one, as [CallEveryMethod] does.
func CallUnmade[T any](t *testing.T, args ...any) {
	t.Helper()
	CallEveryMethod(t, (*T)(nil), args...)
	CallEveryMethod(t, new(T), args...)
}

// CallEveryMethod calls every method of a value that no constructor has made. Each
// must return zero results or a closed channel, and an error that matches
// fs.ErrInvalid, unless it is Close or Unwrap. None may call a function that it is
// given. An argument is the first of args that suits it, or else is zero.
func CallEveryMethod(t *testing.T, unmade any, args ...any) {
	t.Helper()
	v := reflect.ValueOf(unmade)
	for i := range v.NumMethod() {
		method, name := v.Method(i), v.Type().Method(i).Name
		where := fmt.Sprintf("%T.%s (nil: %v)", unmade, name, v.IsNil())
		var in []reflect.Value
		for j := range method.Type().NumIn() {
			if j < method.Type().NumIn()-1 || !method.Type().IsVariadic() {
				in = append(in, argument(t, where, method.Type().In(j), append([]any{t.Context()}, args...)))
			}
		}
		var results []reflect.Value
		if err := Recv(t, Go(func() (err error) {
			defer errs.Catch(&err)
			results = method.Call(in)
			return nil
		})); err != nil {
			t.Errorf("%s: %v", where, err)
		}
		for _, result := range results {
			if !isEmptyResult(name, result) {
				t.Errorf("%s returned %v", where, result)
			}
		}
	}
}

func argument(t *testing.T, where string, want reflect.Type, offered []any) reflect.Value {
	for _, arg := range offered {
		if reflect.TypeOf(arg).AssignableTo(want) {
			return reflect.ValueOf(arg)
		}
	}
	if want.Kind() != reflect.Func {
		return reflect.Zero(want)
	}
	return reflect.MakeFunc(want, func([]reflect.Value) []reflect.Value {
		panic(where + " called the user's function in " + t.Name())
	})
}

func isEmptyResult(method string, result reflect.Value) bool {
	switch {
	case method == "Error":
		return true
	case result.Type() == reflect.TypeFor[error]() && method != "Close" && method != "Unwrap":
		err, _ := result.Interface().(error)
		return errors.Is(err, fs.ErrInvalid)
	case result.Kind() == reflect.Chan:
		received, _ := result.TryRecv()
		return received.IsValid()
	}
	return result.IsZero()
}
