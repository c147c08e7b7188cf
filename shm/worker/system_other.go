//go:build !linux && !darwin

package worker

import (
	"errors"
	"fmt"
)

var errNoWorkers = fmt.Errorf("%w: workers need Linux or macOS; run the work in this process, as sim does without the option Workers",
	errors.ErrUnsupported)

const interruptStandIn, terminateStandIn = 0, 0

func outliveJobSignals() {}
func nameProcess()       {}
