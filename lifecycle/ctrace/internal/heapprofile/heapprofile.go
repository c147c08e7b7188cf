// Package heapprofile writes stacks of C and Go frames as a heap profile in pprof's format.
//
// It keeps to the oldest API of package profile, because the tenure command compiles it
// against the copy that each Go toolchain holds.
package heapprofile

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"path"
	"time"

	"github.com/google/pprof/profile"

	"github.com/tenure/tenure/internal/origin"
	"github.com/tenure/tenure/internal/plain"
)

// Amounts are what one stack has allocated, and what is left of that.
type Amounts struct{ AllBlocks, AllBytes, LiveBlocks, LiveBytes int64 }

// A Builder gathers the samples of one profile.
type Builder struct {
	profile   *profile.Profile
	program   string
	mappings  map[string]*profile.Mapping
	functions map[functionKey]*profile.Function
	locations map[origin.Frame]*profile.Location
}

type functionKey struct{ name, file string }

// New begins the profile of the program at a path, which has been sampled at that rate.
func New(program string, rate int) *Builder {
	b := &Builder{
		profile: &profile.Profile{
			SampleType: []*profile.ValueType{
				{Type: "alloc_objects", Unit: "count"}, {Type: "alloc_space", Unit: "bytes"},
				{Type: "inuse_objects", Unit: "count"}, {Type: "inuse_space", Unit: "bytes"},
			},
			DefaultSampleType: "inuse_space",
			PeriodType:        &profile.ValueType{Type: "space", Unit: "bytes"},
			Period:            int64(rate),
			TimeNanos:         time.Now().UnixNano(),
		},
		program:  program,
		mappings: map[string]*profile.Mapping{}, functions: map[functionKey]*profile.Function{}, locations: map[origin.Frame]*profile.Location{},
	}
	b.mapping(program) // pprof takes the first for the program.
	return b
}

// Add adds a stack that begins with the allocator. That frame becomes a label, so that, as
// in Go's own profile, the memory is its caller's. An empty stack stands for all that
// there was no room to tell apart.
func (b *Builder) Add(stack []origin.Frame, a Amounts) {
	sample := &profile.Sample{Value: []int64{a.AllBlocks, a.AllBytes, a.LiveBlocks, a.LiveBytes}}
	if len(stack) == 0 {
		stack = []origin.Frame{{Function: "[other stacks]"}}
	} else if len(stack) > 1 {
		sample.Label, stack = map[string][]string{"allocator": {stack[0].Function}}, stack[1:]
	}
	for _, f := range stack {
		sample.Location = append(sample.Location, b.location(f))
	}
	b.profile.Sample = append(b.profile.Sample, sample)
}

// Write writes the profile, compressed.
func (b *Builder) Write(w io.Writer) error {
	// Package profile drops the error of its last write, which for a small profile is most of it.
	var compressed bytes.Buffer
	if err := b.profile.Write(&compressed); err != nil {
		return err
	}
	_, err := compressed.WriteTo(w)
	return err
}

func (b *Builder) location(f origin.Frame) *profile.Location {
	l := b.locations[f]
	if l == nil {
		l = &profile.Location{
			ID: uint64(len(b.locations) + 1), Mapping: b.mapping(cmp.Or(f.Library, b.program)), Address: f.Offset,
			Line: []profile.Line{{Function: b.function(f), Line: int64(f.Line)}},
		}
		b.locations[f], b.profile.Location = l, append(b.profile.Location, l)
	}
	return l
}

func (b *Builder) function(f origin.Frame) *profile.Function {
	if f.Function == "" {
		f.Function = fmt.Sprintf("%s+%#x", path.Base(f.Library), f.Offset)
	}
	key := functionKey{plain.Text(f.Function), plain.Text(cmp.Or(f.File, f.Library))}
	fn := b.functions[key]
	if fn == nil {
		fn = &profile.Function{ID: uint64(len(b.functions) + 1), Name: key.name, SystemName: key.name, Filename: key.file}
		b.functions[key], b.profile.Function = fn, append(b.profile.Function, fn)
	}
	return fn
}

// mapping marks each file as symbolised, so that pprof does not look for it.
func (b *Builder) mapping(file string) *profile.Mapping {
	m := b.mappings[file]
	if m == nil {
		m = &profile.Mapping{
			ID: uint64(len(b.mappings) + 1), File: plain.Text(file),
			HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true,
		}
		b.mappings[file], b.profile.Mapping = m, append(b.profile.Mapping, m)
	}
	return m
}
