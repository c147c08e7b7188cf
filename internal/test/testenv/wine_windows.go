//go:build wine

package testenv

import _ "unsafe" // for go:linkname

// Wine reports whether the tests run under Wine.
const Wine = true

// Wine 8 lacks the way of deleting a file that os.RemoveAll tries first, and so t.TempDir would
// fail every test. This switch makes Go take the older way. It needs -ldflags=-checklinkname=0.
//
//go:linkname deleteTheOlderWay internal/syscall/windows.TestDeleteatFallback
var deleteTheOlderWay bool

func init() { deleteTheOlderWay = true }
