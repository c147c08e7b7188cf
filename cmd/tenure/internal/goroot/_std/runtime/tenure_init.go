package runtime

import (
	"internal/bytealg"
	"internal/stringslite"
	"unsafe"
)

// tenureInitFirst initialises the standard library, and so the agent, before any other package.
// Nothing in it depends on one, and the agent then sees what the others make.
func tenureInitFirst(tasks []*initTask) {
	for _, t := range tasks {
		const header = 8 // The addresses of its functions follow two counts.
		first := *(*uintptr)(add(unsafe.Pointer(t), header))
		name := funcname(findfunc(first))
		end := bytealg.IndexByteString(name, '/')
		if end < 0 {
			end = bytealg.IndexByteString(name, '.')
		}
		if end > 0 && stringslite.Index(tenureStandardRoots, " "+name[:end]+" ") >= 0 {
			doInit1(t)
		}
	}
}
