//go:build linux && !race

package reach

var raceShadow []Span
