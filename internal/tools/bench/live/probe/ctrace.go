//go:build ctrace

package main

import _ "github.com/tenure/tenure/lifecycle/ctrace"
