// Package strictlib is a C library for tests. Like the least forgiving real
// ones, it aborts the process on a double free, on a buffer that outlives its
// client, and on a call from a thread other than the client's.
package strictlib
