// Package libc has package sys let go of pages through the C library, in a program that is
// built with cgo for Linux. Import it for that effect alone.
//
// MPI libraries keep a buffer's pages registered with the network card after its transfer, and
// find the registration again by address. They learn that the pages are gone by hooking the C
// library's munmap and madvise. After a raw system call, the next buffer at that address would be
// sent from, or received into, the old pages.
package libc
