package plugin

// extern void tenureCallback(void);
import "C"

import "unsafe"

// OnCallback is what Callback runs.
var OnCallback func()

// Callback returns a C function, with no arguments or result, that calls into Go.
func Callback() unsafe.Pointer { return C.tenureCallback }

//export tenureCallback
func tenureCallback() { OnCallback() }
