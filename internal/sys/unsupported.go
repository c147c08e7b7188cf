//go:build !linux && !darwin && !windows

package sys

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

var errNoPort = fmt.Errorf("%w: this needs Linux, macOS or Windows", errors.ErrUnsupported)

const (
	HasSyntheticFiles = false
	SyncNeedsFile     = false
	GrowsInPlace      = true
	CreatorFDs        = 1
	OpenerFDs         = 1
)

// Close closes a descriptor.
func Close(fd int) error { return released("close", syscall.Close(fd)) }

func Open(string, int, fs.FileMode) (int, error)        { return -1, errNoPort }
func Dup(int) (int, error)                              { return -1, errNoPort }
func Fstat(int) (Stat, error)                           { return Stat{}, errNoPort }
func Truncate(int, int64) error                         { return errNoPort }
func Allocate(int, int64, int64) error                  { return errNoPort }
func Available(int) (int64, bool, error)                { return 0, false, errNoPort }
func WriteAt(int, []byte, int64) error                  { return errNoPort }
func Fsync(int) error                                   { return errNoPort }
func IsWritable(int) bool                               { return false }
func SameFile(string, int) bool                         { return false }
func RemoveIfSame(string, FileID) error                 { return errNoPort }
func RemoveOpen(string, int) error                      { return errNoPort }
func Map(int, int64, int, Access, Mode) ([]byte, error) { return nil, errNoPort }
func Unmap([]byte) error                                { return errNoPort }
func Blank([]byte) error                                { return errNoPort }
func MapSpare(int, int64, int) ([]byte, error)          { return nil, errNoPort }
func UnmapSpare([]byte)                                 {}
func Shut([]byte) error                                 { return errNoPort }
func Unshut([]byte) error                               { return errNoPort }
func AddressSpaceLimit() (int64, bool)                  { return 0, false }
func AvailableMemory() (int64, bool)                    { return 0, false }
func Protect([]byte, Access) error                      { return errNoPort }
func Sync([]byte, int) error                            { return errNoPort }
func Advise([]byte, Advice) error                       { return errNoPort }
func Absent([]byte) int64                               { return 0 }
func Lock([]byte) error                                 { return errNoPort }
func Unlock([]byte) error                               { return errNoPort }

func NewMemory(int) (int, error)                     { return -1, errNoPort }
func NewUncommittedMemory(int) (int, error)          { return -1, errNoPort }
func Commit([]byte) error                            { return errNoPort }
func CreateNamed(string, int) (int, int, error)      { return -1, -1, errNoPort }
func RemoveNamed(string, int) error                  { return errNoPort }
func OpenNamed(string, int, int) (int, int64, error) { return -1, 0, errNoPort }
func StaleNames(string, bool) ([]string, error)      { return nil, errNoPort }

// CanPassDescriptors returns nil where a descriptor can be inherited by number, or sent over a socket.
func CanPassDescriptors() error { return errNoPort }

type Draft struct{ FD int }

func NewDraft(string, uint32) (Draft, error)             { return Draft{-1}, errNoPort }
func (*Draft) Publish(string, []byte) error              { return errNoPort }
func (*Draft) TakePermissions(string, fs.FileInfo) error { return errNoPort }
func (*Draft) Replace(string) error                      { return errNoPort }
func (*Draft) Discard() error                            { return nil }

func OpenToRead(string) (*os.File, error) { return nil, ErrUnsupported }
