// Package cstdio sees to it that what C code prints in a worker arrives.
//
// C keeps what is printed to a pipe or a file in a buffer, which a crash loses, and
// so does an ordinary end, since Go exits without C's exit handlers. Only setvbuf
// turns that off. Flushing after each call would miss a crash inside the call, and a
// terminal in the pipe's place would still hold back an unfinished line.
//
// So one file here uses cgo. On Linux it is built under the very conditions in which package
// net, which workers import, already needs a C compiler and links libc.
package cstdio

// WorkerVar is set, in a worker, to its index.
const WorkerVar = "TENURE_WORKER"
