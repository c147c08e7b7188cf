package sys

import "strings"

// A Clause reads as its cause does, less the full stop that ends a message of Windows, so that a remedy may follow.
type Clause struct{ Cause error }

func (c Clause) Error() string { return strings.TrimSuffix(c.Cause.Error(), ".") }
func (c Clause) Unwrap() error { return c.Cause }
