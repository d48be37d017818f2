"""V8, through the C interface of the library that mini-racer ships.

mini-racer's Python classes pass each result between threads, which costs three times what the evaluation does, and
importing them doubles a worker's start. pyproject.toml holds mini-racer to the versions that have this interface.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable
from ctypes import c_char_p, c_uint8, c_uint64, c_void_p
from importlib.util import find_spec
from pathlib import Path

TEXT, FIRST_FAILURE, SYNTAX_ERROR = 5, 200, 201
"""Kinds of result, as mini-racer numbers them."""
_FLAGS = b"--jitless --single-threaded"
_LIBRARY = {"darwin": "libmini_racer.dylib", "win32": "mini_racer.dll"}.get(sys.platform, "libmini_racer.so")
_Callback = ctypes.CFUNCTYPE(None, c_uint64, c_void_p)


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
        library.mr_init_v8(_FLAGS, str(folder / "icudtl.dat").encode())
        self._on_result, self._callback = on_result, _Callback(self._deliver)

    def new_isolate(self) -> int:
        return int(self._library.mr_init_context(self._callback))

    def free(self, isolate: int) -> None:
        """This also ends a script that is running. It waits for the isolate's thread, so that thread cannot call it."""
        self._library.mr_free_context(isolate)

    def evaluate(self, isolate: int, script: bytes) -> None:
        """Queue a script. The promise jobs that it starts run after its result is given, and before the next script."""
        library = self._library
        value = library.mr_alloc_string_val(isolate, script, len(script), TEXT)
        library.mr_eval(isolate, value, isolate)
        library.mr_free_value(isolate, value)

    def _deliver(self, isolate: int, value: int) -> None:
        result = _RawResult.from_address(value)
        kind = result.kind
        text = ctypes.string_at(result.address, result.length) if kind in (TEXT, SYNTAX_ERROR) else b""
        self._library.mr_free_value(isolate, value)
        self._on_result(kind, text)
