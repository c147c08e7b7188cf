package proc_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/internal/test/testenv"
)

func TestRunningOutOfDescriptorsMidway(t *testing.T) {
	if !testenv.Alone(t, nil) {
		return
	}
	eachMode(t, func(t rig) {
		failures := 0
		for limit := uint64(3); ; limit++ {
			cmd := sh("exit 0")
			cmd.Stdin = strings.NewReader("x")
			restore := testenv.Limit(unix.RLIMIT_NOFILE, limit)
			p, err := t.try(cmd)
			restore()
			if err == nil {
				assert.NoError(t, p.Wait(t.Context()))
				break
			}
			failures++
			assert.Regexp(t, "sh: .*(too many open files|bad file descriptor)", err.Error())
		}
		assert.Greater(t, failures, 3)
	})
}
