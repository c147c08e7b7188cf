package samples

import "github.com/tenure/tenure/lifecycle"

func _(scope *lifecycle.Scope) error {
	// Here is a sample.
	return err
}
