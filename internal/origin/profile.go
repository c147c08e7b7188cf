package origin

import (
	"errors"
	"io"
	"reflect"
	"runtime/pprof"

	"github.com/tenure/tenure/internal/peek"
)

// PublishProfile registers the pprof profile of the live entries that have stacks.
//
// Profile.Add would take a second stack for each entry, at many times the cost of
// everything else here. The runtime's own profiles are made on demand instead, through
// two fields that have no accessor, and this one uses the same.
func PublishProfile(name string) {
	profile := reflect.ValueOf(pprof.NewProfile(name)).Elem()
	count, write := peek.Field[func() int](profile, "count"), peek.Field[func(io.Writer, int) error](profile, "write")
	if count != nil && write != nil {
		*count = func() int { return len(liveStacks()) }
		*write = func(w io.Writer, debug int) error { return writeProfile(name, w, debug) }
	}
}

func liveStacks() map[any][]uintptr {
	byRecord, trimmed := map[any][]uintptr{}, map[Stack][]uintptr{}
	for _, r := range Live() {
		if r.Stack == 0 {
			continue
		}
		if trimmed[r.Stack] == nil {
			trimmed[r.Stack] = fromOutermostCall(r.Stack.interned().pcs)
		}
		byRecord[r] = trimmed[r.Stack]
	}
	return byRecord
}

// fromOutermostCall drops the frames inside the library's outermost call, so that pprof
// gives the flat count to the function that the program called.
func fromOutermostCall(pcs []uintptr) []uintptr {
	outermost := 0
	for i := range pcs {
		f := Expand(pcs[i : i+1])[0]
		if f.IsLibrary() {
			outermost = i
		} else if !f.IsRuntime() {
			break
		}
	}
	return pcs[outermost:]
}

// writeProfile fills in an unregistered Profile, so that package pprof does the writing.
func writeProfile(name string, w io.Writer, debug int) error {
	filled := new(pprof.Profile)
	fields := reflect.ValueOf(filled).Elem()
	title, contents := peek.Field[string](fields, "name"), peek.Field[map[any][]uintptr](fields, "m")
	if title == nil || contents == nil {
		return errors.New("this version of Go keeps its profiles in a way that Tenure does not know; update Tenure")
	}
	*title, *contents = name, liveStacks()
	return filled.WriteTo(w, debug)
}
