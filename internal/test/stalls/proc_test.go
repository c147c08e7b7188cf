//go:build linux

package stalls

import "testing"

func TestProc(t *testing.T) { runRows(t, nil) }
