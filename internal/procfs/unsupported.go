//go:build !linux || tenure_posix

package procfs

import "errors"

func readFile(string) ([]byte, error)        { return nil, errors.ErrUnsupported }
func readNumbers(string) ([]int, int, error) { return nil, -1, errors.ErrUnsupported }
func countLines(string) (int, error)         { return 0, errors.ErrUnsupported }

// SocketProtocol knows of no sockets here.
func SocketProtocol(int, int) string { return "" }
