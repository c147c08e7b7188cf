"""How Python and the program wait for each other: by spinning where that pays, and else asleep on a socket."""

from __future__ import annotations

import contextlib
import os
import select
import socket
import threading
import time

# These are the words of bridge.Header.
ASKED, PYTHON_ASLEEP, COUNT, ANSWERED, PROGRAM_ASLEEP, LENGTH = 0, 1, 2, 16, 17, 18
HEADER_BYTES = 128

# Where Python lacks this flag, its habit of ignoring SIGPIPE does as well.
NO_SIGNAL: int = getattr(socket, "MSG_NOSIGNAL", 0)

# A wait looks up this often, in seconds, for what does not interrupt it: a signal that another
# thread has taken, or a dead program whose socket something else holds.
POLL_INTERVAL = 0.1

# Spinning saves some twenty microseconds, which are lost in a cycle that is longer than _FAR_APART.
_SPIN_FOR, _FAR_APART, _LONGEST_PAUSE = 200e-6, 1e-3, 1.0


def fence() -> None:
    """Keeps this thread's accesses to memory on either side of it, for which Python has no instruction.

    The release of a lock follows all that came before, and the next acquisition precedes all that comes after.
    """
    lock = threading.Lock()
    lock.acquire()
    lock.release()
    lock.acquire()


def becomes_readable(channel: socket.socket, seconds: float) -> bool:
    poller = select.poll()
    poller.register(channel, select.POLLIN)
    return bool(poller.poll(seconds * 1000))


class Waiter:
    """The header holds the state. A message on the socket only wakes its reader, so a stale one does no harm."""

    def __init__(self, header: memoryview, channel: socket.socket) -> None:
        self._header, self._channel = header, channel
        self._latest = self._pause = self._pause_end = 0.0

    def answered(self) -> bool:
        return self._header[ANSWERED] == self._header[ASKED]

    def wake_program(self) -> None:
        fence()  # Either the program sees the request before it sleeps, or this sees that it sleeps.
        if self._header[PROGRAM_ASLEEP]:
            with contextlib.suppress(BlockingIOError, BrokenPipeError, ConnectionResetError):
                self._channel.send(b"\0", NO_SIGNAL | socket.MSG_DONTWAIT)

    def spin(self) -> bool:
        """Waits briefly without sleeping, and reports whether the answer has come.

        Beside a busy process each yield loses a whole time slice, so a spin that fails
        pauses spinning, and for ever longer if that happens again as soon as it resumes.
        """
        header, start = self._header, time.monotonic()
        previous, self._latest = self._latest, start
        if start - previous > _FAR_APART or start < self._pause_end:
            return False
        while header[ANSWERED] != header[ASKED]:
            os.sched_yield()
            took = time.monotonic() - start
            if took > _SPIN_FOR:
                again = start - self._pause_end < 2 * took
                self._pause = min(max(took, 4 * self._pause if again else 0), _LONGEST_PAUSE)
                self._pause_end = start + took + self._pause
                return False
        return True

    def sleep(self) -> bool:
        """Sleeps until the answer may have come. It reports false if nothing has happened, or the program has gone."""
        self._header[PYTHON_ASLEEP] = 1
        fence()
        try:
            return self.answered() or becomes_readable(self._channel, POLL_INTERVAL) and bool(self._channel.recv(1))
        except ConnectionResetError:
            return False
        finally:
            self._header[PYTHON_ASLEEP] = 0
