//go:build !cgo

// Package scoped gives a scope the things that a call into C needs. Without cgo it is empty.
package scoped
