package quarantine

import (
	"unicode/utf8"
	"unsafe"

	"github.com/tenure/tenure/internal/plain"
)

// A label is an Ending with a copy of its path. Its strings are shared by many ranges.
type label struct {
	path     [200]byte
	length   int
	verb, by string
}

// set keeps the end of a path that is too long, since that names the resource.
func (l *label) set(e Ending) {
	const ellipsis = "..."
	path := plain.Text(e.Path)
	if len(path) > len(l.path) {
		from := len(path) - len(l.path) + len(ellipsis)
		for from < len(path) && !utf8.RuneStart(path[from]) {
			from++
		}
		path = ellipsis + path[from:]
	}
	l.length, l.verb, l.by = copy(l.path[:], path), e.Verb, e.By
}

// Explain says what an address was in and who ended that, or returns "" if it does not know.
func Explain(address uintptr) string {
	mu.Lock()
	defer mu.Unlock()
	text := ""
	for _, part := range LastWords(address) {
		text += part
	}
	return text
}

// LastWords is Explain in parts, for the runtime to print as the program crashes. That may be in a
// signal handler, so it takes no lock, allocates nothing, and calls nothing that the race detector
// has instrumented.
//
//go:norace
//go:nocheckptr
func LastWords(address uintptr) (parts [6]string) {
	for n := range kept.count { // An array comes before the store around it.
		r := &kept.records[(kept.oldest+n)%mostRanges]
		if l := &r.label; l.length > 0 && address-uintptr(unsafe.Pointer(unsafe.SliceData(r.mem))) < uintptr(len(r.mem)) {
			return [...]string{"that address was in ", unsafe.String(&l.path[0], l.length), ", which was ", l.verb, " by ", l.by}
		}
	}
	return parts
}
