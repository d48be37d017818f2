"""Exchanging lines with a child process, without ever waiting longer than the caller allows."""

from __future__ import annotations

import os
import select
import sys
import threading
from contextlib import suppress
from queue import Empty, SimpleQueue

_CHUNK = 65536


class PolledPipes:
    def __init__(self, to_child: int, from_child: int) -> None:
        self._to_child, self._from_child = to_child, from_child
        self._unsent = memoryview(b"")
        self._poll = select.poll()
        self._poll.register(from_child, select.POLLIN)
        os.set_blocking(to_child, False)

    def send(self, request: bytes) -> None:
        self._unsent = memoryview(request)
        self._write()
        if self._unsent:
            self._poll.register(self._to_child, select.POLLOUT)

    def receive(self, seconds: float) -> bytes | None:
        """Some of what the child wrote: empty if it has ended, None if there is nothing yet."""
        while ready := self._poll.poll(seconds * 1000):
            if self._from_child in dict(ready):
                return os.read(self._from_child, _CHUNK)
            self._write()
            if not self._unsent:
                self._poll.unregister(self._to_child)
        return None

    def _write(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._to_child, self._unsent) :]
        except BlockingIOError:
            pass
        except BrokenPipeError:  # The child has ended, which `receive` reports.
            self._unsent = memoryview(b"")


class ThreadedPipes:
    """For Windows, which cannot poll a pipe."""

    def __init__(self, to_child: int, from_child: int) -> None:
        self._to_child = to_child
        self._chunks: SimpleQueue[bytes] = SimpleQueue()
        threading.Thread(target=self._read, args=[os.dup(from_child)], name="ptc-sandbox", daemon=True).start()

    def send(self, request: bytes) -> None:
        unsent = memoryview(request)
        with suppress(OSError):  # The child has ended, which `receive` reports.
            while unsent:
                unsent = unsent[os.write(self._to_child, unsent) :]

    def receive(self, seconds: float) -> bytes | None:
        try:
            return self._chunks.get(timeout=seconds)
        except Empty:
            return None

    def _read(self, pipe: int) -> None:
        with suppress(OSError), open(pipe, "rb", buffering=0) as file:
            while chunk := file.read(_CHUNK):
                self._chunks.put(chunk)
        self._chunks.put(b"")


Pipes = ThreadedPipes if sys.platform == "win32" else PolledPipes
