//go:build ctrace

package inputs

import _ "github.com/tenure/tenure/lifecycle/ctrace"
