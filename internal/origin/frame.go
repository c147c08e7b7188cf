package origin

import (
	"fmt"
	"path"
	"reflect"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
)

// A Frame has the fields of lifecycle.Frame, which converts to it and back.
type Frame struct {
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	Library  string `json:"library,omitempty"`
	Offset   uint64 `json:"offset,omitempty"`
}

// Module begins the names of the library's functions: its import path, with a closing slash.
// In a program that the tenure command has built, "vendor/" comes before that.
var Module = strings.TrimSuffix(reflect.TypeFor[Frame]().PkgPath(), "internal/origin")

// Expand names the frames of a stack from runtime.Callers or from a profile.
func Expand(pcs []uintptr) (frames []Frame) {
	for iter, more := runtime.CallersFrames(pcs), len(pcs) > 0; more; {
		var f runtime.Frame
		f, more = iter.Next()
		frames = append(frames, Frame{Function: f.Function, File: relocated(f.File), Line: f.Line})
	}
	return frames
}

// Trim returns a stack from the library's outermost call outwards, without the
// frames of the runtime and of the test runner, and without repeats.
func Trim(stack []Frame) (list []Frame) {
	inLibrary := true
	for _, f := range stack {
		switch {
		case f.IsRuntime():
		case f.IsLibrary() && inLibrary:
			list = append(list[:0], f)
		case f.IsLibrary(), len(list) > 0 && list[len(list)-1] == f:
		default:
			list, inLibrary = append(list, f), false
		}
	}
	return list
}

// IsLibrary reports whether f is in Tenure itself, apart from its examples, tools and tests.
func (f Frame) IsLibrary() bool {
	pkg, ok := strings.CutPrefix(f.Function, Module)
	return ok && !strings.HasPrefix(pkg, "examples/") && !strings.HasPrefix(pkg, "internal/tools/") && !f.InTestFile()
}

// isUsers reports whether a Go frame is neither Tenure's nor the standard library's.
func (f Frame) isUsers() bool { return !f.IsLibrary() && !f.IsStandard() }

// IsRuntime reports whether f is in the Go runtime or the test runner.
func (f Frame) IsRuntime() bool {
	return strings.HasPrefix(f.Function, "runtime.") || strings.HasPrefix(f.Function, "internal/runtime/") || strings.HasPrefix(f.Function, "testing.")
}

// IsGo reports whether f is a frame of Go code. C frames have no file.
func (f Frame) IsGo() bool { return f.File != "" }

// IsStandard reports whether f is in the standard library.
func (f Frame) IsStandard() bool {
	pkg := f.Package()
	first, _, _ := strings.Cut(pkg, "/")
	// Under -trimpath the sources have no root, and a module's files look the same.
	dir, _ := path.Split(f.File)
	dir, inSources := strings.CutPrefix(strings.TrimSuffix(dir, "/"), standardSources)
	return !strings.Contains(first, ".") && first != mainModuleRoot() && inSources && dir == pkg && !f.IsLibrary()
}

var standardSources = func() string {
	pc := reflect.ValueOf(runtime.Gosched).Pointer()
	file, _ := runtime.FuncForPC(pc).FileLine(pc)
	return strings.TrimSuffix(path.Dir(file), "runtime")
}()

var relocation struct{ from, to string }

// Relocate makes frames name the GOROOT that the user knows, in place of the copy that the
// program was built with. It must be called before any frame is made.
func Relocate(from, to string) {
	relocation.from, relocation.to = from+"/", to+"/"
	standardSources = relocated(standardSources)
}

func relocated(file string) string {
	if rest, ok := strings.CutPrefix(file, relocation.from); ok && relocation.from != "" {
		return relocation.to + rest
	}
	return file
}

// mainModuleRoot returns the first element of the main module's path.
var mainModuleRoot = sync.OnceValue(func() (first string) {
	if info, ok := debug.ReadBuildInfo(); ok && standardSources == "" {
		first, _, _ = strings.Cut(info.Main.Path, "/")
	}
	return first
})

// Package returns the import path of a Go frame's function.
func (f Frame) Package() string {
	short := f.ShortFunction()
	name, _, _ := strings.Cut(short, ".")
	return f.Function[:len(f.Function)-len(short)+len(name)]
}

// ShortFunction drops the import path.
func (f Frame) ShortFunction() string {
	if !f.IsGo() {
		return f.Function
	}
	name, _, _ := strings.Cut(f.Function, "[")
	return f.Function[strings.LastIndexByte(name, '/')+1:]
}

// TopFunction returns the name of the function that f is, or that it is a literal in, without its package.
// For a method it is the receiver.
func (f Frame) TopFunction() string {
	_, name, _ := strings.Cut(f.ShortFunction(), ".")
	name, _, _ = strings.Cut(name, ".")
	return name
}

// InTestFile reports whether f is in a file that only go test compiles.
func (f Frame) InTestFile() bool { return strings.HasSuffix(f.File, "_test.go") }

// String returns the function and its place, on one line.
func (f Frame) String() string {
	switch {
	case f.Library != "" && f.Function == "":
		return fmt.Sprintf("%s+%#x", f.Library, f.Offset)
	case f.Library != "":
		return fmt.Sprintf("%s (%s+%#x)", f.Function, path.Base(f.Library), f.Offset)
	case f.File == "" || f.IsLibrary():
		return f.ShortFunction()
	}
	return fmt.Sprintf("%s (%s:%d)", f.ShortFunction(), f.File, f.Line)
}
