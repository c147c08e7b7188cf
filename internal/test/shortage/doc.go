// Package shortage holds the tests in which the whole library meets a real limit of
// the kernel, each in a process of its own.
package shortage
