//go:build linux

// Package statics names the static C functions of a program that go test or go run has
// stripped.
//
// The build cache still has the objects that the program was linked from, with their
// symbols. The linker copies each section of code whole, and changes only the bytes that
// it relocates. So a section names an address if its other bytes are found around it,
// and sources that have been edited since give no name rather than a wrong one.
package statics

import (
	"debug/elf"
	"sync"
)

// A Finder names addresses in the running program. The zero Finder is ready for use.
type Finder struct {
	mu       sync.Mutex
	loaded   bool
	sections []*section
	exported map[string]uint64 // holds the addresses of the functions that kept their names
	names    map[uint64]string
}

// Name returns the function at an address of the program's file, or "". The first call
// may run the go command, which takes about half a second.
func (f *Finder) Name(address uint64) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if name, known := f.names[address]; known {
		return name
	}
	program, err := elf.Open("/proc/self/exe")
	if err != nil {
		return ""
	}
	defer program.Close() //nolint:errcheck // It was opened for reading.
	if !f.loaded {
		f.load(program)
	}
	f.names[address] = f.find(program.Section(".text"), address)
	return f.names[address]
}

func (f *Finder) load(program *elf.File) {
	f.loaded, f.names, f.exported = true, map[uint64]string{}, map[string]uint64{}
	if program.Section(".symtab") != nil {
		return
	}
	symbols, _ := program.DynamicSymbols() // Without them the bytes alone decide.
	for _, s := range symbols {
		if s.Section != elf.SHN_UNDEF {
			f.exported[s.Name] = s.Value
		}
	}
	for _, archive := range archives() {
		f.sections = append(f.sections, sectionsOf(archive)...)
	}
}

// find takes the name from the largest section that fits, since a small one may be found
// by chance inside another. Two of that size that disagree give no name.
func (f *Finder) find(text *elf.Section, address uint64) (name string) {
	if text == nil || address < text.Addr || address >= text.Addr+text.Size {
		return ""
	}
	largest := 0
	for _, s := range f.sections {
		size := uint64(len(s.code))
		if len(s.code) < largest {
			continue
		}
		from := max(address+1, text.Addr+size) - size
		around := make([]byte, min(address+size, text.Addr+text.Size)-from)
		if _, err := text.ReadAt(around, int64(from-text.Addr)); err != nil {
			return ""
		}
		for _, start := range s.placesIn(around, from, f.exported) {
			found := s.functionAt(address - start)
			if len(s.code) == largest && found != name {
				found = ""
			}
			name, largest = found, len(s.code)
		}
	}
	return name
}
