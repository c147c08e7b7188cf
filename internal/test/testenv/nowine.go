//go:build !wine || !windows

package testenv

// Wine reports whether the tests run under Wine.
const Wine = false
