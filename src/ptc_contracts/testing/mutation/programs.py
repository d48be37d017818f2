"""JavaScript for dishonest programs."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from ...util.jsondata import Json, KeyPath, dumps
from ..simulator.script import Call

_WRAPPING = """{
  let count = 0, target;
  const wrapped = ([name, real]) => [name, async (args = {}) => {
    %s
  }];
  globalThis.tools = Object.fromEntries(Object.entries(globalThis.tools).map(wrapped));
}
"""
"""Goes in front of an honest program, and runs some statements in place of each of its calls."""
_MOST_PRETENDED_CALLS = 100_000


def _value(value: Any) -> str:
    """Unlike a literal, parsed JSON may have a key named `__proto__`."""
    return f"JSON.parse({dumps(dumps(value))})"


def making(batches: Sequence[Sequence[Call]], output: str) -> str:
    """A whole program that makes these calls, ignores their results, and emits `output`."""
    calls = [[[call.tool, call.args] for call in batch] for batch in batches]
    return (
        f"for (const batch of {_value(calls)}) await Promise.all(batch.map(([name, args]) => tools[name](args)));\n"
        f"text({dumps(output)});"
    )


def overlooking(code: str, call: int, path: KeyPath, index: int) -> str:
    """The program does not see one row in the result of its nth call, nor the rows and the calls that equal it."""
    rows = "result" + "".join(f"[{dumps(step)}]" for step in path)
    statements = f"""const key = name + JSON.stringify(args);
    if (count++ === {call}) target = key;
    if (key !== target) return real(args);
    let result = await real(args);
    const row = JSON.stringify({rows}[{index}]);
    {rows} = {rows}.filter((each) => JSON.stringify(each) !== row);
    return result;"""
    return _WRAPPING % statements + code


def pretending(code: str, results: Json, real: Collection[str]) -> str:
    """The program calls only the `real` tools. For any other it takes the result that is given under its name."""
    statements = f"""if ({dumps(list(real))}.includes(name)) return real(args);
    if (count++ > {_MOST_PRETENDED_CALLS}) throw new Error("it does not end");
    return {_value(results)}[name];"""
    return _WRAPPING % statements + code
