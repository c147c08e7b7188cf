// Package census counts what this process holds, by asking the kernel rather
// than Tenure, so that the examples can show the one against the other. That
// takes Linux's /proc. Elsewhere it asks the leak checker.
package census

import "errors"

var errLeftBehind = errors.New("the end differs from the start: something was left behind")
