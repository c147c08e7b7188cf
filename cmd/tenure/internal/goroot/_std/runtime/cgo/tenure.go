package cgo

import "runtime"

func tenureHandle(handle uintptr, live bool) {
	if runtime.TenureHandle != nil {
		runtime.TenureHandle(handle, live)
	}
}
