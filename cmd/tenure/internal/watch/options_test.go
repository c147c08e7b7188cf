//go:build linux && !tenure_posix

package watch

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheIntervalSuitsTheDuration(t *testing.T) {
	for args, want := range map[string]time.Duration{
		"7":                      500 * time.Millisecond,
		"7 -for 1h":              500 * time.Millisecond,
		"-for 5s 7":              50 * time.Millisecond,
		"-for 200ms 7":           10 * time.Millisecond,
		"-for 5s 7 -interval 2s": 2 * time.Second,
	} {
		opts, err := parseOptions(strings.Fields(args))
		assert.NoError(t, err)
		assert.Equal(t, want, opts.interval, args)
	}
}
