package syshook

import "golang.org/x/sys/unix"

// addLegacyHooks adds the calls that newer architectures lack. Go makes them only when a program asks by number.
func addLegacyHooks(all *[512]hook) {
	const here = unix.AT_FDCWD
	for _, trap := range []int{unix.SYS_EPOLL_CREATE, unix.SYS_EVENTFD, unix.SYS_SIGNALFD, unix.SYS_INOTIFY_INIT} {
		all[trap].after = returnedDescriptor
	}
	all[unix.SYS_DUP2] = all[unix.SYS_DUP3]
	all[unix.SYS_PIPE] = all[unix.SYS_PIPE2]
	all[unix.SYS_OPEN] = hook{p: 1, after: func(c call) { openedPath(c, here, uint64(c.args[1])) }}
	all[unix.SYS_CREAT] = hook{p: 1, after: func(c call) { openedPath(c, here, unix.O_CREAT) }}
	all[unix.SYS_MKDIR] = hook{p: 1, after: func(c call) { named(here, c.p) }}
	all[unix.SYS_MKNOD] = all[unix.SYS_MKDIR]
	all[unix.SYS_SYMLINK] = hook{p: 2, after: func(c call) { named(here, c.p) }}
	all[unix.SYS_LINK] = all[unix.SYS_SYMLINK]
	all[unix.SYS_UNLINK] = hook{p: 1, after: func(c call) { unlinked(here, c.p) }}
	all[unix.SYS_RMDIR] = all[unix.SYS_UNLINK]
	all[unix.SYS_RENAME] = hook{p: 1, q: 2, after: func(c call) { renamed(here, c.p, here, c.q) }}
	all[unix.SYS_FORK] = all[unix.SYS_CLONE]
}
