package leakhttp

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"runtime/metrics"
	"slices"
	"strings"

	"github.com/tenure/tenure/internal/chook"
	"github.com/tenure/tenure/internal/plain"
	"github.com/tenure/tenure/internal/procfs"
	"github.com/tenure/tenure/internal/units"
)

// A part is one line of the memory page, with the lines below it.
type part struct {
	name  string
	bytes int64
	parts []part
}

func sumOf(name string, parts ...part) part {
	sum := part{name: name, parts: parts}
	for _, p := range parts {
		sum.bytes += p.bytes
	}
	return sum
}

func (p part) write(body *bytes.Buffer, depth int) {
	fmt.Fprintf(body, "%10s  %s%s\n", units.Bytes(p.bytes), strings.Repeat("  ", depth), p.name)
	for _, inner := range p.parts {
		inner.write(body, depth+1)
	}
}

// memory sets the accounts of Go and of malloc against the kernel's.
func (*Handler) memory(_ *http.Request, body *bytes.Buffer) (string, error) {
	var notes []string
	parts, rest := []part{goMemory()}, "other anonymous memory, such as that of mmap"
	if inC, err := cMemory(); err == nil {
		parts = append(parts, inC)
	} else {
		rest = "the C heap, and other anonymous memory"
		notes = append(notes, fmt.Sprintf("the C heap was not measured: %v", err))
	}
	whole := sumOf("allocated", parts...)
	if kernel, err := procfs.OwnResidency(); errors.Is(err, errors.ErrUnsupported) {
		notes = append(notes, "the RSS, stacks and mappings were not measured, because that needs Linux")
	} else if err != nil {
		notes = append(notes, fmt.Sprintf("the RSS, stacks and mappings were not measured: %v", err))
	} else {
		other := part{name: rest, bytes: kernel.Anonymous - whole.bytes}
		if other.bytes < 0 {
			other.name = "counted above but not in RAM: never touched, given back or swapped out"
		}
		whole = sumOf("resident (RSS)", append(parts,
			other, part{name: "stacks of threads", bytes: kernel.Stacks}, largestOf("shared memory", kernel.Shared), largestOf("mapped files", kernel.Files))...)
		if kernel.Swapped > 0 {
			notes = append(notes, units.Bytes(kernel.Swapped)+" more is in swap")
		}
	}
	whole.write(body, 0)
	for _, note := range notes {
		fmt.Fprintln(body, "note:", note)
	}
	return plainText, nil
}

func goMemory() part {
	var samples []metrics.Sample
	for _, class := range []string{"total", "heap/released", "heap/objects", "heap/unused", "heap/free", "heap/stacks"} {
		samples = append(samples, metrics.Sample{Name: "/memory/classes/" + class + ":bytes"})
	}
	metrics.Read(samples)
	value := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	held, objects, free, stacks := value(0)-value(1), value(2), value(3)+value(4), value(5)
	return sumOf("Go",
		part{name: "objects, with garbage that has not been collected", bytes: objects},
		part{name: "free, but kept by the runtime", bytes: free},
		part{name: "stacks of goroutines", bytes: stacks},
		part{name: "the runtime's tables", bytes: held - objects - free - stacks})
}

func cMemory() (part, error) {
	p, err := chook.FindProfiler()
	if err != nil {
		return part{}, err
	}
	totals, err := p.Totals()
	return sumOf("C heap", part{name: "live blocks", bytes: totals.InUse}, part{name: "freed, but kept by malloc", bytes: totals.Kept}), err
}

// largestOf sums the mappings of one kind, and lists the largest few.
func largestOf(name string, byPath map[string]int64) part {
	const shown = 5
	var all []part
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		all = append(all, part{name: plain.Text(path), bytes: byPath[path]})
	}
	slices.SortStableFunc(all, func(a, b part) int { return cmp.Compare(b.bytes, a.bytes) })
	if len(all) > shown {
		all = append(all[:shown], part{name: units.Number(int64(len(all)-shown)) + " more", bytes: sumOf("", all[shown:]...).bytes})
	}
	return sumOf(name, all...)
}
