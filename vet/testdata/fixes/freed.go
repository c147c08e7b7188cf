package fixes

/*
#include <stdio.h>
#include <stdlib.h>
*/
import "C"

import "unsafe"

func early(s string) bool {
	text := C.CString(s)
	if C.puts(text) < 0 {
		return false
	}
	C.free(unsafe.Pointer(text))
	return true
}
