// Package plugin loads C libraries with dlopen and calls them, for tests and
// benchmarks, whose own files cannot use cgo.
package plugin
