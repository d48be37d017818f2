"""JavaScript that goes in front of an honest program and makes it lie."""

from __future__ import annotations

from ...jsondata import KeyPath, dumps


def emitting(text: str) -> str:
    return f"globalThis.text({dumps(text)}); globalThis.text = () => {{}}; "


def skipping(tool: str, arguments: str, reply: str) -> str:
    return _instead(tool, arguments, f"return JSON.parse({dumps(reply)})")


def overlooking(tool: str, arguments: str, path: KeyPath, index: int) -> str:
    rows = "".join(f"[{dumps(step)}]" for step in path)
    return _instead(tool, arguments, f"const result = await real(args); result{rows}.splice({index}, 1); return result")


def _instead(tool: str, arguments: str, body: str) -> str:
    name, other_call = dumps(tool), f"JSON.stringify(args) !== {dumps(arguments)}"
    function = f"async (args = {{}}) => {{ if ({other_call}) return real(args); {body} }}"
    tools = "globalThis.tools"  # The program may have a `tools` of its own.
    return f"{{ const real = {tools}[{name}]; {tools} = {{...{tools}, [{name}]: {function}}} }} "
