//go:build !linux && !darwin

package sys

import "syscall"

// No descriptor passes from one process to another here, and CanPassDescriptors says why.

func Socketpair() (int, int, error)                 { return -1, -1, CanPassDescriptors() }
func Memfd(string) (int, error)                     { return -1, CanPassDescriptors() }
func Reopen(int, int) (int, error)                  { return -1, CanPassDescriptors() }
func SendFD(syscall.Conn, []byte, int) (int, error) { return 0, CanPassDescriptors() }
func Rights(int) []byte                             { return nil }
func ParseRights([]byte) []int                      { return nil }

var RightsSpace = 0
