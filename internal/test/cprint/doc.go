// Package cprint is a C library for tests. It prints through C's own stdout, and may
// crash before it returns.
package cprint
