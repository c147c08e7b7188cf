//go:build linux && race

package reach

// raceShadow is where the race detector keeps its record of Go's memory, on amd64 and arm64.
// That is several times the size of the heap, and has no pointer to C's.
var raceShadow = []Span{{0x2000_0000_0000, 0x4000_0000_0000}}
