"""The Go program as a child process."""

from __future__ import annotations

import contextlib
import errno
import os
import re
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Sequence
from typing import Union

from ._errors import ProgramError

Path = Union[str, "os.PathLike[str]"]
Command = Union[Path, Sequence[Path]]

_KEPT, _SHOWN = 1 << 20, 4096
_CRASH = re.compile(rb"^(panic: |fatal error: |SIG[A-Z]+: )", re.MULTILINE)


class Program:
    """A running program, whose stderr is passed on to this process's and remembered."""

    def __init__(self, command: Command, socket_fd: int) -> None:
        words = [command] if isinstance(command, (str, os.PathLike)) else command
        if not isinstance(words, Sequence) or not words or not all(isinstance(w, (str, os.PathLike)) for w in words):
            raise TypeError(f"program is {command!r}; pass its path, or a list of the path and its arguments")
        argv = [os.fspath(word) for word in words]
        self.name = shlex.join(argv)
        self._output = bytearray()
        self._reaping = threading.RLock()
        try:
            # In a session of its own it gets no signal from the terminal, and can be killed with all its children.
            self._process = subprocess.Popen(
                argv,
                bufsize=0,
                stdin=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                pass_fds=[socket_fd],
                env={**os.environ, "TENURE_SERVE": str(socket_fd)},
                start_new_session=True,
            )
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.EACCES, errno.ENOEXEC):
                raise
            remedy = "make the program with `go build -o PATH`, and pass that path"
            raise OSError(error.errno, f"{error.strerror} ({remedy})", argv[0]) from None
        self.pid = self._process.pid
        self._relay = threading.Thread(target=self._relay_output, name="tenure stderr", daemon=True)
        self._relay.start()

    def _relay_output(self) -> None:
        assert self._process.stderr is not None
        with self._process.stderr as pipe:
            while data := pipe.read(1 << 16):
                self._output += data
                del self._output[:-_KEPT]
                with contextlib.suppress(OSError):
                    while data:
                        data = data[os.write(2, data) :]

    def has_ended(self) -> bool:
        """Looks without reaping, so that the id of its group cannot pass to another."""
        if self._process.returncode is not None:
            return True
        try:
            news = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            return news is not None and news.si_code != os.CLD_STOPPED  # macOS tells of a stop unasked.
        except ChildProcessError:  # This process ignores SIGCHLD, or something else has waited.
            self._process.poll()
            return True

    def stop(self, patience: float) -> int:
        """Gives it some seconds to end, kills whatever is left of its group, and returns its ``returncode``."""
        try:
            deadline, pause = time.monotonic() + patience, 0.0005
            while not self.has_ended() and time.monotonic() < deadline:
                time.sleep(pause)
                pause = min(2 * pause, 0.01)
        finally:  # Ctrl-C cuts the wait short.
            with self._reaping:
                if self._process.returncode is None:
                    with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies.
                        os.killpg(self.pid, signal.SIGKILL)
                    # Popen.wait would deadlock in a signal handler that had interrupted it.
                    with contextlib.suppress(ChildProcessError):
                        os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT)
                    self._process.poll()
        if self._relay is not threading.current_thread():  # The collector may run in any thread.
            self._relay.join(1)
        return self._process.returncode or 0

    def abandon(self) -> None:
        """Lets go of it in a forked child, whose process it is not."""
        self._process.returncode = 0
        if self._process.stderr is not None:
            self._process.stderr.close()

    def error(self, what: str) -> ProgramError:
        """Describes a program that has been stopped. ``{end}`` in ``what`` stands for how it ended."""
        code = self._process.returncode or 0
        end = f"exit code {code}" if code >= 0 else f"signal {-code} ({signal.strsignal(-code)})"
        output = self._last_output()
        message = f"{self.name} {what.replace('{end}', end)}"
        error = ProgramError(f"{message}; its last output:\n{output}" if output else message)
        error.returncode, error.output = code, output
        return error

    def _last_output(self) -> str:
        """Returns the end of its stderr, or the start of a crash, which Go follows with every stack."""
        kept = bytes(self._output)
        start = len(kept) - _SHOWN
        for crash in _CRASH.finditer(kept):
            start = min(len(kept) - _SHOWN, crash.start() - _SHOWN // 4)
        return kept[max(start, 0) :][:_SHOWN].decode(errors="replace").strip()
