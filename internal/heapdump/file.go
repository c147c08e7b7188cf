package heapdump

import "errors"

// FileName begins the name of the file that a dump is in: a memfd on Linux, and a temporary
// file elsewhere, which only its owner can read and which goes when it is closed.
const FileName = "tenure-heap-dump"

var errTooLarge = errors.New("it does not fit in the address space")
