"""Asking the Linux kernel to deny this process everything but computing and the pipes that it already has.

The filter lists what is allowed, so a system call that is added to Linux later is denied too. It cannot be lifted.
"""

from __future__ import annotations

import ctypes
import errno
import os
import struct

# The number of each system call on x86-64 and on ARM64.
_ALLOWED = {
    "futex": (202, 98),
    "read": (0, 63),
    "write": (1, 64),
    "clock_gettime": (228, 113),
    "madvise": (28, 233),
    "munmap": (11, 215),
    "mremap": (25, 216),
    "brk": (12, 214),
    "close": (3, 57),
    "exit": (60, 93),
    "exit_group": (231, 94),
    "rt_sigaction": (13, 134),
    "rt_sigprocmask": (14, 135),
    "rt_sigreturn": (15, 139),
    "sigaltstack": (131, 132),
    "restart_syscall": (219, 128),
    "clock_getres": (229, 114),
    "clock_nanosleep": (230, 115),
    "nanosleep": (35, 101),
    "gettimeofday": (96, 169),
    "getpid": (39, 172),
    "getppid": (110, 173),
    "gettid": (186, 178),
    "getrandom": (318, 278),
    "getrusage": (98, 165),
    "sched_getaffinity": (204, 123),
    "sched_getparam": (143, 121),
    "sched_getscheduler": (145, 120),
    "sched_yield": (24, 124),
    "set_robust_list": (273, 99),
    "rseq": (334, 293),
}
_MMAP, _MPROTECT, _CLONE, _CLONE3, _TGKILL = (9, 222), (10, 226), (56, 220), (435, 435), (234, 131)
_PROCESSORS = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
"""For each processor, its place in the pairs above and the kernel's code for it."""

_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER, _PROCESSOR, _FIRST_ARGUMENT, _THIRD_ARGUMENT = 0, 4, 16, 32
_ALLOW, _DENY, _UNKNOWN = 0x7FFF0000, 0x50000 | errno.EPERM, 0x50000 | errno.ENOSYS
_PROT_EXEC, _CLONE_THREAD = 0x4, 0x10000
_SET_NO_NEW_PRIVS, _SET_SECCOMP, _MODE_FILTER = 38, 22, 2


def confine() -> None:
    """Call this before any thread starts: the filter covers the calling thread, and those that it starts later."""
    machine = os.uname().machine
    if machine not in _PROCESSORS:
        raise OSError(f"there is no filter for the processor {machine}")
    instructions = _filter(*_PROCESSORS[machine])
    code = ctypes.create_string_buffer(b"".join(instructions))
    program = struct.pack("HP", len(instructions), ctypes.addressof(code))
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    prctl.argtypes = [ctypes.c_int, ctypes.c_ulong, ctypes.c_char_p, ctypes.c_ulong, ctypes.c_ulong]
    if prctl(_SET_NO_NEW_PRIVS, 1, None, 0, 0) or prctl(_SET_SECCOMP, _MODE_FILTER, program, 0, 0):
        raise OSError(os.strerror(ctypes.get_errno()))


def _filter(place: int, processor: int) -> list[bytes]:
    """The rules in classic BPF, the kernel's language for them."""
    rules = [_instruction(_LOAD, _PROCESSOR), _instruction(_IF_EQUAL, processor, 1), _instruction(_RETURN, _DENY)]
    rules.append(_instruction(_LOAD, _NUMBER))
    for numbers in _ALLOWED.values():
        rules += _always(numbers[place], _ALLOW)
    for numbers in (_MMAP, _MPROTECT):  # No new machine code.
        rules += _depending(numbers[place], _THIRD_ARGUMENT, _IF_ANY_BIT, _PROT_EXEC, _DENY, _ALLOW)
    rules += _depending(_CLONE[place], _FIRST_ARGUMENT, _IF_ANY_BIT, _CLONE_THREAD, _ALLOW, _DENY)
    rules += _always(_CLONE3[place], _UNKNOWN)  # A filter cannot read its flags. The C library then uses `clone`.
    rules += _depending(_TGKILL[place], _FIRST_ARGUMENT, _IF_EQUAL, os.getpid(), _ALLOW, _DENY)  # For `abort`.
    return [*rules, _instruction(_RETURN, _DENY)]


def _always(call: int, verdict: int) -> list[bytes]:
    return [_instruction(_IF_EQUAL, call, 0, 1), _instruction(_RETURN, verdict)]


def _depending(call: int, argument: int, test: int, value: int, if_true: int, if_false: int) -> list[bytes]:
    return [
        _instruction(_IF_EQUAL, call, 0, 4),
        _instruction(_LOAD, argument),
        _instruction(test, value, 0, 1),
        _instruction(_RETURN, if_true),
        _instruction(_RETURN, if_false),
    ]


def _instruction(operation: int, operand: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", operation, skip_if_true, skip_if_false, operand)
