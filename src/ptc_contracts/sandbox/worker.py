"""The worker process, run as a script. It holds a V8 isolate for each program and serves one request at a time.

A request is two lines: a JSON header, and the replies as a JSON list. The answer is one line. V8's own limits miss a
loop after `await` and memory outside its heap, so a watchdog ends the whole process instead.
"""

from __future__ import annotations

import asyncio
import json
import math
import os
import re
import sys
import threading
import time
from pathlib import Path
from typing import Any

import psutil
from py_mini_racer import JSEvalException, MiniRacer

RUNTIME = Path(__file__).with_name("runtime.js").read_text(encoding="utf-8")


class Watchdog(threading.Thread):
    def __init__(self, memory: int, out_of_time: int, out_of_memory: int) -> None:
        super().__init__(daemon=True)
        self.deadline = math.inf
        self._memory, self._out_of_time, self._out_of_memory = memory, out_of_time, out_of_memory
        self._parent = os.getppid()

    def run(self) -> None:
        process = psutil.Process()
        while os.getppid() == self._parent:
            if time.process_time() > self.deadline:
                os._exit(self._out_of_time)
            if process.memory_info().rss > self._memory:
                os._exit(self._out_of_memory)
            time.sleep(0.05)
        os._exit(0)


class Isolate:
    def __init__(self) -> None:
        self.v8 = MiniRacer()
        functions: Any = self.v8.eval(RUNTIME)
        self._start, self._resume, self._report = functions
        self.spent = 0.0

    def step(self, header: dict[str, Any], replies: str) -> str:
        try:
            if "code" in header:
                source = f"(async function () {{'use strict'; {header['code']}\n}})\n//# sourceURL=program.js"
                self._start(self.v8.eval(source), json.dumps(header["tools"]), header["now"])
            else:
                self._resume(replies)
            return str(self._report(header["characters"]))
        except JSEvalException as error:
            first = str(error).partition("\n")[0][:2000]
            return json.dumps(["End", "", re.sub(r"^\S+:(\d+): (?:Uncaught )?(.*)", r"\2 (line \1)", first)])


async def serve(watchdog: Watchdog) -> None:
    """A coroutine only because mini-racer, given no event loop, starts a thread with one for each isolate."""
    isolates: dict[int, Isolate] = {}
    spare: Isolate | None = Isolate()
    requests, answers = sys.stdin.buffer, sys.stdout.buffer
    while line := requests.readline():
        header, replies = json.loads(line), requests.readline().decode()
        for key in header["drop"]:
            isolates.pop(key).v8.close()
        if "code" in header:
            isolates[header["key"]], spare = spare or Isolate(), None
        isolate, began = isolates[header["key"]], time.process_time()
        watchdog.deadline = began + header["seconds"] - isolate.spent
        answer = isolate.step(header, replies)
        watchdog.deadline = math.inf
        isolate.spent += time.process_time() - began
        answers.write(answer.encode() + b"\n")
        answers.flush()
        if answer.startswith('["End"'):
            isolates.pop(header["key"]).v8.close()
            spare = spare or Isolate()


if __name__ == "__main__":
    guard = Watchdog(*map(int, sys.argv[1:]))
    guard.start()
    asyncio.run(serve(guard))
    os._exit(0)
