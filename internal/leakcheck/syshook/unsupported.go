//go:build !linux || !(amd64 || arm64)

package syshook

import "github.com/tenure/tenure/internal/sys"

// The command builds for no such system, so nothing is ever recorded.

func opened(int, Opening)             {}
func dirID(string) (sys.FileID, bool) { return sys.FileID{}, false }
