//go:build !linux

package sys

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"
)

// ErrUnsupported is the answer of every call that needs Linux.
var ErrUnsupported = fmt.Errorf("%w: this needs Linux", errors.ErrUnsupported)

func Open(string, int, fs.FileMode) (int, error)        { return -1, ErrUnsupported }
func Dup(int) (int, error)                              { return -1, ErrUnsupported }
func Socketpair() (int, int, error)                     { return -1, -1, ErrUnsupported }
func Memfd(string) (int, error)                         { return -1, ErrUnsupported }
func SealSize(int) error                                { return ErrUnsupported }
func Fstat(int) (Stat, error)                           { return Stat{}, ErrUnsupported }
func Truncate(int, int64) error                         { return ErrUnsupported }
func Allocate(int, int64, int64) error                  { return ErrUnsupported }
func Available(int) (int64, bool, error)                { return 0, false, ErrUnsupported }
func WriteAt(int, []byte, int64) error                  { return ErrUnsupported }
func Chmod(int, fs.FileMode) error                      { return ErrUnsupported }
func SameFile(string, int) bool                         { return false }
func RemoveIfSame(string, FileID) error                 { return ErrUnsupported }
func RemoveOpen(string, int) error                      { return ErrUnsupported }
func AllowedCPUs() ([]int, error)                       { return nil, ErrUnsupported }
func MayBeMainThread() bool                             { return true }
func Map(int, int64, int, Access, Mode) ([]byte, error) { return nil, ErrUnsupported }
func MapAligned(int, int) ([]byte, error)               { return nil, ErrUnsupported }
func Unmap([]byte) error                                { return ErrUnsupported }
func Blank([]byte) error                                { return ErrUnsupported }
func MapSpare(int, int64, int) ([]byte, error)          { return nil, ErrUnsupported }
func MovePages([]byte) ([]byte, error)                  { return nil, ErrUnsupported }
func UnmapSpare([]byte)                                 {}
func Shut([]byte) error                                 { return ErrUnsupported }
func Unshut([]byte) error                               { return ErrUnsupported }
func AddressSpaceLimit() (int64, bool)                  { return 0, false }
func Protect([]byte, Access) error                      { return ErrUnsupported }
func Sync([]byte) error                                 { return ErrUnsupported }
func Advise([]byte, Advice) error                       { return ErrUnsupported }
func Absent([]byte) int64                               { return 0 }
func Lock([]byte) error                                 { return ErrUnsupported }
func Unlock([]byte) error                               { return ErrUnsupported }

func Reopen(int, int) (int, error)  { return -1, ErrUnsupported }
func IsWritable(int) bool           { return false }
func Punch(int, int64, int64) error { return ErrUnsupported }
func Fsync(int) error               { return ErrUnsupported }
func Claim(int) error               { return ErrUnsupported }
func IsClaimed(int) (bool, error)   { return false, ErrUnsupported }
func Rights(int) []byte             { return nil }
func ParseRights([]byte) []int      { return nil }

func SendFD(syscall.Conn, []byte, int) (int, error) { return 0, ErrUnsupported }

var RightsSpace = 0

type Draft struct{ FD int }

func NewDraft(string, uint32) (Draft, error) { return Draft{-1}, ErrUnsupported }
func (*Draft) Publish(string, []byte) error  { return ErrUnsupported }
func (*Draft) Replace(string) error          { return ErrUnsupported }
func (*Draft) Discard() error                { return nil }
