package strictlib

// #include "strictlib.h"
import "C"

// An Object is a client or a buffer.
type Object int

// NewClient returns a client that is bound to the calling thread.
func NewClient() (Object, error) { return Object(C.strict_create(0)), nil }

// NewBuffer returns a buffer of the client o.
func (o Object) NewBuffer() (Object, error) { return Object(C.strict_create(C.int(o))), nil }

// Destroy frees o.
func (o Object) Destroy() error {
	C.strict_destroy(C.int(o))
	return nil
}

// Live returns how many objects exist.
func Live() int { return int(C.strict_live()) }
