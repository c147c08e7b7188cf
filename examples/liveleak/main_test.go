//go:build cgo && linux && !tenure_posix && !asan && !msan

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/examples/internal/exampletest"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/ctrace"
)

// The library's blocks are lost on purpose, and nothing can free them.
var onPurpose = lifecycle.IgnoreFunction("C.codec_brightness")

func TestMain(m *testing.M) { lifecycle.VerifyTestMain(m, onPurpose) }

func TestPagesLeadToTheLineThatLeaks(t *testing.T) {
	if os.Getenv("TENURE_TEST_EMULATED") != "" {
		t.Skip("qemu-user cannot run this test")
	}
	lifecycle.AssertNoLeaks(t, onPurpose)
	ctrace.SetProfileRate(64 << 10)
	defer ctrace.SetProfileRate(0)
	url := exampletest.Must(serve(lifecycle.NewTestScope(t), 0))
	ctx, cancel := context.WithCancel(t.Context())
	sent := make(chan error)
	go func() { sent <- sendImages(ctx, url) }()
	defer func() { cancel(); assert.NoError(t, <-sent) }()
	page := func(name string) string {
		reply, err := http.Get(url + "/debug/leaks/" + name)
		require.NoError(t, err)
		defer reply.Body.Close()
		return string(exampletest.Must(io.ReadAll(reply.Body)))
	}

	// A busy machine can hide the trend in a short watch.
	report := ""
	for seconds := 1; !strings.Contains(report, "decode_pixels"); seconds *= 2 {
		require.Less(t, seconds, 60, report)
		report = page(fmt.Sprint("watch?seconds=", seconds))
	}
	assert.Regexp(t, `C heap blocks not freed .*\n +made by: malloc\n +decode_pixels .*\n +codec_brightness `, report)
	assert.Regexp(t, `MiB +C heap\n.* MiB +live blocks\n.*freed, but kept by malloc\n`, page("memory"))
	assert.Contains(t, page("scopes"), "server")

	heap := exampletest.Must(profile.ParseData([]byte(page("heap"))))
	assert.Contains(t, heap.String(), " decode_pixels ")
}
