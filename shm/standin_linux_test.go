//go:build tenure_posix

package shm_test

const hasUnnamedFiles, dupCall = false, "dup2"
