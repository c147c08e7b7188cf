//go:build cgo && linux && !asan && !msan && !tenure_posix

package ctrace

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"slices"
	"sort"
	"sync"
	"syscall"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/lifecycle/ctrace/internal/statics"
)

// symbols holds the functions of each file, in order of address. They are read
// from the file, which still works after the library has been unloaded.
type symbols map[string][]elf.Symbol

// resolve names an address in a library, or in the program if that is empty. It
// reports false if another try may do better.
func (s symbols) resolve(library string, offset uint64) (f origin.Frame, final bool) {
	f = origin.Frame{Library: library, Offset: offset}
	if library == "" {
		library = "/proc/self/exe"
		f.Library = programPath()
	}
	functions, known := s[library]
	if !known {
		var err error
		if functions, err = readFunctions(library); errors.Is(err, syscall.EMFILE) {
			return f, false
		}
		s[library] = functions
	}
	// The nearest symbol below is another function's unless it reaches this far.
	i := sort.Search(len(functions), func(i int) bool { return functions[i].Value > offset }) - 1
	if i >= 0 && offset-functions[i].Value < functions[i].Size {
		f.Function = functions[i].Name
	}
	return f, true
}

var programPath = sync.OnceValue(func() string {
	path, _ := os.Executable() // Without it, a frame has only its offset.
	return path
})

var staticFunctions statics.Finder

// nameStatics is chook.NameStatics. It copies a stack before it changes it, since stacks are shared.
func nameStatics(stack chook.Stack) chook.Stack {
	isNameless := func(f origin.Frame) bool { return f.Function == "" && f.Library == programPath() }
	if !slices.ContainsFunc(stack, isNameless) {
		return stack
	}
	stack = slices.Clone(stack)
	for i, f := range stack {
		if isNameless(f) {
			stack[i].Function = demangle(staticFunctions.Name(f.Offset))
		}
	}
	return stack
}

func readFunctions(path string) ([]elf.Symbol, error) {
	file, err := elf.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()       //nolint:errcheck // opened for reading
	all, _ := file.Symbols() // none if it is stripped
	if len(all) == 0 {
		all, _ = readFunctions(debugFile(file))
	}
	exported, _ := file.DynamicSymbols()
	all = slices.DeleteFunc(append(all, exported...), func(s elf.Symbol) bool { return elf.ST_TYPE(s.Info) != elf.STT_FUNC || s.Size == 0 })
	// Of several names for one function, the shortest is the public one.
	slices.SortFunc(all, func(a, b elf.Symbol) int {
		return cmp.Or(cmp.Compare(a.Value, b.Value), cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	return slices.CompactFunc(all, func(a, b elf.Symbol) bool { return a.Value == b.Value }), nil
}

// debugFile returns where a distribution's debug package puts the symbols that
// were stripped from a file.
func debugFile(file *elf.File) string {
	const noteHeader = 16 // three words and "GNU\0"
	section := file.Section(".note.gnu.build-id")
	if text := file.Section(".text"); section == nil || text == nil || text.Type == elf.SHT_NOBITS {
		return "" // the latter is a debug file itself
	}
	note, _ := section.Data()
	if len(note) <= noteHeader+1 {
		return ""
	}
	return fmt.Sprintf("/usr/lib/debug/.build-id/%x/%x.debug", note[noteHeader:noteHeader+1], note[noteHeader+1:])
}
