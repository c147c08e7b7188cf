package units

import (
	"math"
	"strings"
)

// Usage has the fields of lifecycle.Usage, which converts to it and back.
type Usage struct {
	Resources int   `json:"resources,omitempty"`
	FDs       int   `json:"fds,omitempty"`
	Mappings  int   `json:"mappings,omitempty"`
	Processes int   `json:"processes,omitempty"`
	Bytes     int64 `json:"bytes,omitempty"`
	FileBytes int64 `json:"file_bytes,omitempty"`
}

// A Field is one of the fields of Usage.
type Field int

// The fields, in order.
const (
	Resources Field = iota
	FDs
	Mappings
	Processes
	MemoryBytes
	FileBytes
	FieldCount
)

// Amounts is a Usage indexed by Field.
type Amounts [FieldCount]int64

// Amounts returns the fields of u.
func (u Usage) Amounts() Amounts {
	return Amounts{int64(u.Resources), int64(u.FDs), int64(u.Mappings), int64(u.Processes), u.Bytes, u.FileBytes}
}

// Name returns the field's name in Go.
func (f Field) Name() string {
	return [...]string{"Resources", "FDs", "Mappings", "Processes", "Bytes", "FileBytes"}[f]
}

// Amount spells out n of what f counts.
func (f Field) Amount(n int64) string {
	switch f {
	case MemoryBytes:
		return Bytes(n)
	case FileBytes:
		return Bytes(n) + " of mapped files"
	default:
		return Count(n, [...]string{"resource", "descriptor", "mapping", "process"}[f])
	}
}

// String lists the fields that are not zero, or is "nothing".
func (u Usage) String() string {
	var parts []string
	for f, n := range u.Amounts() {
		if n != 0 {
			parts = append(parts, Field(f).Amount(n))
		}
	}
	if len(parts) == 0 {
		return "nothing"
	}
	return strings.Join(parts, ", ")
}

// Plus returns u with v added sign times, which is 1 or -1. No field of v is negative.
func (u Usage) Plus(v Usage, sign int) Usage {
	return Usage{
		sum(u.Resources, sign*v.Resources, math.MaxInt), sum(u.FDs, sign*v.FDs, math.MaxInt),
		sum(u.Mappings, sign*v.Mappings, math.MaxInt), sum(u.Processes, sign*v.Processes, math.MaxInt),
		Sum(u.Bytes, int64(sign)*v.Bytes), Sum(u.FileBytes, int64(sign)*v.FileBytes),
	}
}

// Sum adds b to a, and stops at the largest int64 rather than overflow. A sum that
// has reached that stays there, since what it stood for is no longer known.
func Sum(a, b int64) int64 { return sum(a, b, math.MaxInt64) }

func sum[T int | int64](a, b, most T) T {
	if a == most || b > 0 && a > most-b {
		return most
	}
	return a + b
}
