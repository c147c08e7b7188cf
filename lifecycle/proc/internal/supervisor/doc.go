// Package supervisor is the process that stands between an owner and a command,
// so that the command's descendants end even when the owner is killed.
//
// It is the owner's own binary, started again: this package's init function
// takes over, and never returns. As a subreaper it inherits every orphan in the
// tree, so killing its own children until it has none leaves nobody.
//
// It imports only syscall and what syscall does, because Go initialises a
// package once its imports are done. That puts it ahead of nearly all of the
// program, whose init functions so do not run a second time. Keep it that way.
package supervisor
