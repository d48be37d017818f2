"""JavaScript that goes in front of an honest program and makes it lie."""

from __future__ import annotations

from typing import Any

from ...util.jsondata import KeyPath, dumps

_INSTEAD = """{
  let count = 0, target;
  const wrapped = ([name, real]) => [name, async (args = {}) => {
    const key = name + JSON.stringify(args);
    if (count++ === %d) target = key;
    if (key !== target) return real(args);
    %s
  }];
  globalThis.tools = Object.fromEntries(Object.entries(globalThis.tools).map(wrapped));
}
"""
"""Runs a statement in place of one call and its repeats."""


def skipping(call: int, result: Any) -> str:
    return _INSTEAD % (call, f"return JSON.parse({dumps(dumps(result))});")


def overlooking(call: int, path: KeyPath, index: int) -> str:
    """Rows that equal the overlooked one go too, since a program may count them as one."""
    rows = "result" + "".join(f"[{dumps(step)}]" for step in path)
    found = f"let result = await real(args); const row = JSON.stringify({rows}[{index}]);"
    return _INSTEAD % (call, f"{found} {rows} = {rows}.filter((each) => JSON.stringify(each) !== row); return result;")
