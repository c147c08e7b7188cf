//go:build linux

package reach

import "unsafe"

// The linker defines these at the ends of Go's segments of globals.
var (
	//go:linkname numbers runtime.noptrdata
	numbers byte
	//go:linkname numbersEnd runtime.enoptrdata
	numbersEnd byte
	//go:linkname zeroed runtime.bss
	zeroed byte
	//go:linkname zeroedEnd runtime.ebss
	zeroedEnd byte
	//go:linkname zeroedNumbers runtime.noptrbss
	zeroedNumbers byte
	//go:linkname zeroedNumbersEnd runtime.enoptrbss
	zeroedNumbersEnd byte
)

// goGlobals returns the segments in which the runtime keeps its counts. Many of those are
// about as large as the addresses in a heap that begins just above the program.
func goGlobals() []Span {
	between := func(start, end *byte) Span { return Span{uintptr(unsafe.Pointer(start)), uintptr(unsafe.Pointer(end))} }
	return []Span{between(&numbers, &numbersEnd), between(&zeroed, &zeroedEnd), between(&zeroedNumbers, &zeroedNumbersEnd)}
}
