package fixes

// static int count(void *context, const char *a, const char *b) { return a[0] + b[0] + !context; }
import "C"

import "github.com/tenure/tenure/lifecycle"

func straight(name string) int {
	if n := C.count(nil, C.CString(name), C.CString("b")); n > 0 {
		return int(n)
	}
	return int(C.count(nil,
		C.CString(name), nil))
}

func variable() []byte {
	p := C.malloc(8)
	return C.GoBytes(p, 8)
}

func mixed(r *lifecycle.Ref[*C.char]) {
	l, _ := r.Borrow()
	C.count(nil, l.Value, l.Value)
}
