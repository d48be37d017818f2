"""V8, through the C interface of the library that mini-racer ships.

mini-racer's Python classes pass each result between threads, which costs three times what the evaluation does, and
importing them doubles a worker's start. pyproject.toml holds mini-racer to the versions that have this interface.
"""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Callable
from ctypes import c_char_p, c_uint8, c_uint64, c_void_p
from importlib.util import find_spec
from pathlib import Path

TEXT, FIRST_FAILURE, SYNTAX_ERROR = 5, 200, 201
"""Kinds of result, as mini-racer numbers them."""
_LIBRARY = {"darwin": "libmini_racer.dylib", "win32": "mini_racer.dll"}.get(sys.platform, "libmini_racer.so")
_Callback = ctypes.CFUNCTYPE(None, c_uint64, c_void_p)
_keep_thread_state, _release_thread_state = ctypes.pythonapi.PyGILState_Ensure, ctypes.pythonapi.PyGILState_Release


class _RawResult(ctypes.Structure):
    _pack_, _layout_ = 1, "ms"
    _fields_ = (("address", c_void_p), ("length", ctypes.c_size_t), ("kind", c_uint8))


class Engine:
    """An isolate is a JavaScript heap that shares no object with any other, and has a thread of its own.

    `on_result` is called on that thread, with the kind of result and its text.
    """

    def __init__(self, on_result: Callable[[int, bytes], None]) -> None:
        package = find_spec("py_mini_racer")
        if package is None or package.origin is None:
            raise ImportError("the package `mini-racer` is not installed")
        folder = Path(package.origin).parent
        self._library = library = ctypes.CDLL(str(folder / _LIBRARY))
        for name, result, parameters in (
            ("mr_init_v8", None, [c_char_p, c_char_p]),
            ("mr_init_context", c_uint64, [_Callback]),
            ("mr_free_context", None, [c_uint64]),
            ("mr_alloc_string_val", c_void_p, [c_uint64, c_char_p, c_uint64, c_uint8]),
            ("mr_free_value", None, [c_uint64, c_void_p]),
            ("mr_eval", c_uint64, [c_uint64, c_void_p, c_uint64]),
        ):
            function = getattr(library, name)
            function.restype, function.argtypes = result, parameters
        seed = int.from_bytes(os.urandom(4)) >> 1  # V8 varies addresses by it, and cannot open /dev/urandom later.
        # A program is short and nearly all of it runs, so lazy compiling would only parse its functions twice.
        flags = b"--jitless --single-threaded --no-lazy --random-seed=%d" % seed
        library.mr_init_v8(flags, str(folder / "icudtl.dat").encode())
        self._on_result, self._callback = on_result, _Callback(self._deliver)
        self._awaited: set[int] = set()
        """The isolates that have a script queued."""
        self._kept: dict[int, int] = {}

    def new_isolate(self) -> int:
        return int(self._library.mr_init_context(self._callback))

    def free(self, isolate: int) -> None:
        """This also ends a script that is running. It waits for the isolate's thread, so that thread cannot call it."""
        self._library.mr_free_context(isolate)
        self._awaited.discard(isolate)
        self._kept.pop(isolate, None)

    def evaluate(self, isolate: int, script: bytes) -> None:
        """One script at a time. The promise jobs that it starts run after its result is given, and before the next."""
        library = self._library
        self._awaited.add(isolate)
        value = library.mr_alloc_string_val(isolate, script, len(script), TEXT)
        library.mr_eval(isolate, value, isolate)
        library.mr_free_value(isolate, value)

    def _deliver(self, isolate: int, value: int) -> None:
        result = _RawResult.from_address(value)
        kind = result.kind
        text = ctypes.string_at(result.address, result.length) if kind in (TEXT, SYNTAX_ERROR) else b""
        self._library.mr_free_value(isolate, value)
        self._awaited.discard(isolate)
        self._on_result(kind, text)
        # Python makes and destroys a thread state for each callback from a foreign thread, which would double the cost
        # of a pause. So the state is kept for as long as another result is sure to come on this thread.
        if isolate in self._awaited:
            if isolate not in self._kept:
                self._kept[isolate] = _keep_thread_state()
        elif isolate in self._kept:
            _release_thread_state(self._kept.pop(isolate))
