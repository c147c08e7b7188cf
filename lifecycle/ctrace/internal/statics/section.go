//go:build linux

package statics

import (
	"bytes"
	"debug/elf"
	"slices"
)

// A section is the code of one section of an object file.
type section struct {
	code      []byte
	alignment uint64
	fixed     []span // are the parts that the linker leaves as they are, the longest first
	functions []elf.Symbol
}

type span struct{ start, end int }

// leastFixed is how many bytes must match before a section is believed.
const leastFixed = 8

// codeOf returns the sections of an object that have functions.
func codeOf(object *elf.File) (sections []*section) {
	symbols, _ := object.Symbols() // One that has none names nothing.
	functions := map[int][]elf.Symbol{}
	for _, s := range symbols {
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC && s.Size > 0 {
			functions[int(s.Section)] = append(functions[int(s.Section)], s)
		}
	}
	relocated := map[int][]int{}
	for _, s := range object.Sections {
		isTable := s.Type == elf.SHT_REL || s.Type == elf.SHT_RELA //nolint:misspell // That is its name.
		if isTable && functions[int(s.Info)] != nil {
			relocated[int(s.Info)] = relocationOffsets(object, s)
		}
	}
	for i, s := range object.Sections {
		if functions[i] == nil {
			continue
		}
		code, err := s.Data()
		fixed, total := fixedSpans(len(code), relocated[i])
		if err == nil && total >= leastFixed {
			sections = append(sections, &section{code, max(s.Addralign, 1), fixed, functions[i]})
		}
	}
	return sections
}

// relocationOffsets reads the first word of each entry, in order.
func relocationOffsets(object *elf.File, table *elf.Section) (offsets []int) {
	entries, _ := table.Data() // Without them the section matches nowhere.
	for size := int(table.Entsize); size >= 8 && len(entries) >= size; entries = entries[size:] {
		if object.Class == elf.ELFCLASS64 {
			offsets = append(offsets, int(object.ByteOrder.Uint64(entries)))
		} else {
			offsets = append(offsets, int(object.ByteOrder.Uint32(entries)))
		}
	}
	slices.Sort(offsets)
	return offsets
}

// fixedSpans leaves out more than the relocated word, because the linker may replace the
// instruction around it with a cheaper one.
func fixedSpans(size int, relocated []int) (fixed []span, total int) {
	const before, after = 4, 8
	start := 0
	for _, offset := range append(relocated, size+before) {
		end := min(offset-before, size)
		if end > start {
			fixed, total = append(fixed, span{start, end}), total+end-start
		}
		start = max(start, offset+after)
	}
	slices.SortStableFunc(fixed, func(a, b span) int { return (b.end - b.start) - (a.end - a.start) })
	return fixed, total
}

// placesIn returns each address at which the section lies whole within text, which begins at base.
func (s *section) placesIn(text []byte, base uint64, exported map[string]uint64) (starts []uint64) {
	longest := s.fixed[0]
	for at := 0; at+len(s.code) <= len(text); at++ {
		skipped := bytes.Index(text[at+longest.start:], s.code[longest.start:longest.end])
		if skipped < 0 {
			break
		}
		at += skipped
		start := base + uint64(at)
		if at+len(s.code) <= len(text) && start%s.alignment == 0 && s.matches(text[at:]) && s.agreesWith(exported, start) {
			starts = append(starts, start)
		}
	}
	return starts
}

func (s *section) matches(text []byte) bool {
	return !slices.ContainsFunc(s.fixed, func(part span) bool {
		return !bytes.Equal(text[part.start:part.end], s.code[part.start:part.end])
	})
}

// agreesWith reports whether the section's exported functions would be where the program has
// them. That tells apart sections which differ only in what they call.
func (s *section) agreesWith(exported map[string]uint64, start uint64) bool {
	return !slices.ContainsFunc(s.functions, func(f elf.Symbol) bool {
		address, isExported := exported[f.Name]
		return isExported && elf.ST_BIND(f.Info) == elf.STB_GLOBAL && address != start+f.Value
	})
}

func (s *section) functionAt(offset uint64) string {
	for _, f := range s.functions {
		if f.Value <= offset && offset-f.Value < f.Size {
			return f.Name
		}
	}
	return ""
}
