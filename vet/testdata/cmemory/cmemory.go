// Package cmemory does not import Tenure.
package cmemory

/*
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "library.h"

#pragma weak lib_parse
#pragma weak lib_read
#pragma weak lib_start
#pragma weak lib_set_name
#pragma weak lib_take
#pragma weak lib_text

static int measure(struct thing *t, const char *s) { return (int)strlen(s) + s[0]; }
static void name(struct thing *t, char *s) { t->name = s; }
static void eat(char *s) { free((void *)s); }
static void set_copy(struct thing *t, const char *s) { t->name = strdup(s); }
*/
import "C"

import (
	"errors"
	"unsafe"
)

func straight(t *C.struct_thing, s string) {
	C.puts(C.CString(s))        // want "C.CString is neither freed nor handed on"
	C.lib_parse(C.CString(s))   // want "C.CString"
	C.set_copy(t, C.CString(s)) // want "C.CString"
	C.measure(t,
		C.CString(s)) // want "C.CString"
	defer C.measure(t, C.CString(s)) // want "C.CString"
	C.lib_read(C.CBytes(nil), 0)     // want "C.CBytes"
}

func early(t *C.struct_thing, s string) error {
	text := C.CString(s) // want `return on line 42; defer C.free\(unsafe.Pointer\(text\)\)`
	if C.measure(t, text) == 0 {
		return errors.New("empty")
	}
	C.free(unsafe.Pointer(text))
	return nil
}

func buffers() []byte {
	a := (*[8]byte)(C.malloc(8))[:] // want "C.malloc"
	a[0] = 1
	b, err := C.calloc(1, 8) // want "C.calloc"
	if err != nil {
		return nil
	}
	C.memset(b, 0, 8)
	c := C.malloc(8) // want "C.malloc"
	C.lib_read(c, 8)
	return C.GoBytes(c, 8)
}

func lentThenLost() bool {
	p := C.malloc(8) // want "C.malloc"
	if C.lib_read(p, 8) < 0 {
		return false
	}
	C.free(p)
	return true
}

func free(p *C.char) { C.free(unsafe.Pointer(p)) }

func freed(s string, all []string) {
	a, b, c := C.CString(s), C.CString(s), C.CString(s)
	defer C.free(unsafe.Pointer(a))
	defer free(b)
	defer func() { C.free(unsafe.Pointer(c)) }()
	d := unsafe.Slice((*byte)(C.malloc(8)), 8)
	C.free(unsafe.Pointer(&d[0]))
	e := C.malloc(8)
	if e == nil {
		return
	}
	e = C.realloc(e, 16)
	C.free(e)
	argv := make([]*C.char, len(all))
	for i, s := range all {
		argv[i] = C.CString(s)
	}
	var optional *C.char
	if s != "" {
		optional = C.CString(s)
		defer C.free(unsafe.Pointer(optional))
	}
}

func taken(t *C.struct_thing, s string) *C.char {
	C.putenv(C.CString(s))
	C.name(t, C.CString(s))
	C.eat(C.CString(s))
	C.lib_take(C.CString(s))
	C.lib_set_name(t, C.CString(s))
	C.lib_text(C.CString(s), (*[0]byte)(C.free))
	C.lib_start(C.malloc(8))
	t.data = C.CBytes(nil)
	context := C.malloc(8)
	if C.lib_start(context) != 0 {
		C.free(context)
		return nil
	}
	C.puts(C.CString(s)) //tenurevet:ignore This one is meant.
	return C.strcpy((*C.char)(C.malloc(8)), t.name)
}
