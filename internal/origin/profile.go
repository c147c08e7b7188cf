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
	byRecord := map[any][]uintptr{}
	for _, r := range Live() {
		if r.Stack != 0 {
			byRecord[r] = r.Stack.interned().pcs[1:] // The first is newRecord.
		}
	}
	return byRecord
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
