"""Python's end of the protocol, which ``sim/internal/bridge`` describes.

A signal handler may run, and raise, between any two instructions. So a request is one word in
shared memory, which is either made or not, and one that has been given up is waited out before the next.
"""

from __future__ import annotations

import array
import contextlib
import enum
import io
import itertools
import mmap
import os
import socket
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from gymnasium.error import ClosedEnvironmentError

from . import _values
from ._errors import Error, from_failure
from ._program import Command, Program
from ._waiter import ASKED, COUNT, HEADER_BYTES, LENGTH, NO_SIGNAL, POLL_INTERVAL, Waiter, becomes_readable, fence

T = TypeVar("T")

VERSION = 1


class Op(enum.IntEnum):
    RESET = 1
    STEP = 2
    SEND = 3
    RECEIVE = 4
    CALL = 5


# The program keeps shorter limits of its own, so this is for one that has been stopped.
_CLOSE_PATIENCE = 20

_NOT_SERVING = "its main must call sim.Serve"

_CLOSE_ON_EXEC: int = getattr(socket, "MSG_CMSG_CLOEXEC", 0)


def _map(file: io.FileIO) -> mmap.mmap | bytearray:
    """Maps all of some shared memory, whose size mmap would find out only for a regular file."""
    size = os.fstat(file.fileno()).st_size
    return mmap.mmap(file.fileno(), size) if size else bytearray()


class Link:
    """A program and the channels to it. Requests are made inside :meth:`run`."""

    exchange: mmap.mmap | bytearray
    observations: mmap.mmap | bytearray

    def __init__(self, command: Command) -> None:
        self._turn = threading.RLock()
        self._running = threading.Lock()  # The holder of the turn finds this locked only in a signal handler.
        self._refusal: Callable[[], Exception] | None = None
        self._closed = False
        self._numbers = itertools.count(1 << 8, 1 << 8)
        self._in_handler = False
        self._control, theirs = socket.socketpair()
        self._forget_memory()
        self._sockets, self._files = [self._control], list[io.FileIO]()
        with theirs, contextlib.ExitStack() as undo:
            undo.enter_context(self._control)
            self.program = Program(command, theirs.fileno())
            undo.pop_all()
        self._control.settimeout(None)
        _links.add(self)

    def start(self, request: dict[str, Any], timeout: float) -> dict[str, Any]:
        """Has the program make its batch, and returns ``bridge.Started``."""
        self._greet(timeout)
        with contextlib.suppress(ConnectionError):  # The next read says why.
            self._control.sendall(_values.dumps({"version": VERSION, **request}) + b"\n", NO_SIGNAL)
        line = self._read_line(float("inf"))
        if not line:
            self._lose()
        started: dict[str, Any] = _values.loads(line)
        if "failure" in started:
            raise from_failure(started["failure"])
        if len(self._files) != 4:
            raise Error("the program's descriptors did not arrive, as happens when none are to spare; raise ulimit -n")

        wakeup, self._mailbox, exchange, observations = self._files
        with wakeup, exchange, observations:
            self._sockets.append(socket.socket(fileno=os.dup(wakeup.fileno())))
            self.exchange, self.observations = _map(exchange), _map(observations)
        self._sockets[-1].settimeout(None)
        self._header = memoryview(self.exchange)[:HEADER_BYTES].cast("I")
        self._waiter = Waiter(self._header, self._sockets[-1])
        return started

    def _greet(self, timeout: float) -> None:
        try:
            line = self._read_line(time.monotonic() + timeout)
        except BaseException:  # A program that has not greeted would not notice its socket close.
            self.program.stop(0)
            raise
        if line is None:
            self.program.stop(0)
            raise self.program.error(
                f"has not begun to serve in {timeout:g} s; {_NOT_SERVING}, or if it is slow, raise start_timeout"
            )
        if not line:
            self.program.stop(1)
            raise self.program.error(f"ended with {{end}} before it served; {_NOT_SERVING}")
        try:
            version = _values.loads(line)["version"]
        except (ValueError, LookupError, TypeError):
            self.program.stop(0)
            raise self.program.error(f"answered {line[:80]!r}, which is not Tenure's protocol; {_NOT_SERVING}") from None
        if version != VERSION:
            self.program.stop(0)
            raise self.program.error(
                f"speaks version {version} of Tenure's protocol, and this Python package version {VERSION}; "
                "take both from the same release"
            )

    def _read_line(self, deadline: float) -> bytes | None:
        """Returns the next line, and keeps the descriptors that come with it.

        The result is empty if the program has gone, and ``None`` at the deadline.
        """
        line = bytearray()
        while not line.endswith(b"\n"):
            ended = self.program.has_ended()
            if not becomes_readable(self._control, POLL_INTERVAL):
                if ended or time.monotonic() > deadline:
                    return b"" if ended else None
                continue
            try:
                data, rights, _, _ = self._control.recvmsg(1 << 16, socket.CMSG_SPACE(16), _CLOSE_ON_EXEC)
            except ConnectionError:
                return b""
            self._files += [io.FileIO(fd, "r+") for _, _, fds in rights for fd in array.array("i", fds)]
            for file in self._files:  # macOS has no flag for this.
                os.set_inheritable(file.fileno(), False)
            if not data:
                return b""
            line += data
        return bytes(line)

    def run(self, work: Callable[..., T], *args: Any, nestable: bool = False, impatient: bool = False) -> T:
        """Runs ``work`` while no other thread does, and no request is under way.

        Args:
            nestable: It touches only the mailbox, so a signal handler may run it in the middle of other work.
            impatient: A request that has been given up has a second to finish, and is then cancelled.
        """
        with self._turn:
            if self._refusal:
                raise self._refusal()
            if self._running.locked():
                return self._run_nested(work, args, nestable)
            with self._running:
                self._in_handler = False
                if not self._waiter.answered():
                    self._await(impatient)
                return work(*args)

    def _run_nested(self, work: Callable[..., T], args: tuple[Any, ...], nestable: bool) -> T:
        if not nestable:
            raise Error(
                "a signal handler has interrupted another call of this batch, and may only use "
                "call, call_one, get_attr, set_attr, render and close; set a flag, and do the rest afterwards"
            )
        self._in_handler, header = True, self._header
        try:
            self._await()
            length, text = header[LENGTH], os.pread(self._mailbox.fileno(), os.fstat(self._mailbox.fileno()).st_size, 0)
            try:
                return work(*args)
            finally:  # The interrupted work finds the mailbox as it would have.
                if not self._refusal:
                    self._await()
                    self._write_mailbox(text)
                    header[LENGTH] = length
        finally:
            self._in_handler = False

    def ask(self, op: Op, count: int = 0) -> dict[str, Any] | None:
        """Makes a request, and returns any ``bridge.Reply``."""
        header = self._header
        header[COUNT] = count
        fence()
        header[ASKED] = next(self._numbers) & 0xFFFFFFFF | op
        self._await()
        if length := header[LENGTH]:
            reply: dict[str, Any] = _values.loads(os.pread(self._mailbox.fileno(), length, 0))
            return reply
        return None

    def call(self, call: dict[str, Any]) -> Any:
        """Makes a ``bridge.Call``, and returns its result."""
        text = _values.dumps(call)
        self._write_mailbox(text)
        self._header[LENGTH] = len(text)
        reply = self.ask(Op.CALL)
        assert reply is not None
        if "failure" in reply:
            raise from_failure(reply["failure"])
        return reply["result"]

    def _write_mailbox(self, text: bytes) -> None:
        written = 0
        while written < len(text):
            written += os.pwrite(self._mailbox.fileno(), text[written:], written)

    def _await(self, impatient: bool = False) -> None:
        """Waits until no request is under way."""
        waiter = self._waiter
        try:
            waiter.wake_program()
            if not waiter.spin():
                self._sleep(waiter, impatient)
        except (OSError, ValueError):
            if not self._refusal:  # Otherwise a signal handler has closed the sockets.
                raise
        if self._refusal:
            raise self._refusal()
        fence()

    def _sleep(self, waiter: Waiter, impatient: bool) -> None:
        start = time.monotonic()
        while not waiter.answered() and not self._refusal:
            if self._in_handler:  # The interrupted wait may be asleep on the wake-up socket, and must be the one to hear it.
                time.sleep(0.0002)
            elif waiter.sleep():
                continue
            # Once the program has made its batch, that socket is readable only at its end.
            if becomes_readable(self._control, 0) or self.program.has_ended():
                self._lose()
            if impatient and time.monotonic() - start > 1:
                with contextlib.suppress(ConnectionError):
                    self._control.send(_values.dumps({"request": self._header[ASKED]}) + b"\n", NO_SIGNAL)

    def refusal(self) -> Exception:
        """Says why a link that has ended takes no more requests."""
        assert self._refusal is not None
        return self._refusal()

    def _lose(self) -> NoReturn:
        """Raises the reason why no answer can come."""
        if not self._refusal:
            program = self.program
            program.stop(_CLOSE_PATIENCE)
            self._refusal = lambda: program.error("has ended with {end}, so the batch is lost")
        raise self._refusal()

    def close(self, check: bool = False) -> None:
        """Ends the program, and a request that is under way in any thread.

        With ``check`` it raises if the program fails to close, unless an exception has already
        told of trouble.
        """
        if self._closed:
            return
        check = check and not self._refusal and self._waiter.answered()
        self._closed = True
        self._refusal = lambda: ClosedEnvironmentError("the batch is closed; make another with tenure.make_vec")
        try:
            for channel in self._sockets:
                with contextlib.suppress(OSError):
                    channel.shutdown(socket.SHUT_RDWR)
        finally:
            try:
                code = self.program.stop(_CLOSE_PATIENCE)
            finally:
                with self._turn:  # No other thread may be using a descriptor as its number is freed.
                    self._let_go()
        if check and code != 0:
            raise self.program.error("failed to close its environments, and ended with {end}")

    def _let_go(self) -> None:
        for channel in self._sockets:
            channel.close()
        for file in self._files:
            file.close()
        self._forget_memory()

    def _forget_memory(self) -> None:
        """Leaves the mappings to the arrays that view them, each of which keeps its own alive."""
        self.exchange = bytearray(HEADER_BYTES)
        self.observations = bytearray()
        self._header = memoryview(self.exchange).cast("I")
        self._waiter = Waiter(self._header, self._control)

    def _abandon(self) -> None:
        """Lets go in a forked child, so that it neither ends the program nor keeps it alive."""
        self._turn = threading.RLock()  # Its holder may not exist here.
        self._closed = True
        self._refusal = lambda: Error(
            "this batch belongs to the process that made it, and this is a fork; call tenure.make_vec here"
        )
        self._let_go()
        self.program.abandon()


_links: weakref.WeakSet[Link] = weakref.WeakSet()


def _abandon_all() -> None:
    for link in list(_links):
        link._abandon()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_all)
