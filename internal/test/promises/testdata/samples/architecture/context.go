package samples

import (
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/lifecycle"
)

// Here is a sample.
