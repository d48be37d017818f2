"""How long an editor waits for `ptcc lsp`. Each request follows an edit, so the contract is checked anew for it."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from lsp.client import CURSOR, running

from support import EXAMPLES

TOOL = """\
  tool_{n}:
    description: Tool {n}.
    effect: read
    args: {{id: string, page?: integer}}
    returns: {{rows: list<Row>, next_{n}: string | null}}
"""


def many_tools(count):
    """One stage uses them all, and no rule checks their calls, so each gets three warnings."""
    return (
        "ptc: 1\nname: many\ntypes:\n  Row: {id: string, total: number, status: enum<open | paid>}\ntools:\n"
        + "".join(TOOL.format(n=n) for n in range(count))
        + "stages:\n  count:\n    mode: program\n    goal: Count.\n    output: {n: integer}\n    tools:\n"
        + "".join(f"      tool_{n}:\n" for n in range(count))
        + "    ensure:\n      right: output.n == sum(len(c.result.rows) for c in calls.tool_7)\n"
    )


def row(editor, label, name, text):
    before, dot, after = text.rpartition(".result.")
    marked = before + dot + CURSOR + after
    requests = [
        lambda edit: (editor.type(text + edit, name), editor.diagnostics(name)),
        lambda edit: editor.complete(marked + edit, name),
        lambda edit: editor.hover(marked + edit, name),
        lambda edit: editor.outline(text + edit, name),
    ]
    cells = []
    for request in requests:
        times = []
        for _ in range(7):
            start = time.perf_counter()
            assert request(f"# {start}\n")
            times.append(time.perf_counter() - start)
            editor.diagnostics(name)
        cells.append(f"{statistics.median(times) * 1000:.0f} ms")
    editor.close(name)
    print(f"| {label} | {' | '.join(cells)} |")


if __name__ == "__main__":
    print("| Contract | Diagnostics | Completion | Hover | Outline |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder, running(Path(folder)) as editor:
        for example in ("refunds", "airline"):
            file = (EXAMPLES / example / "stage.yaml").resolve()
            row(editor, f"examples/{example}", str(file), file.read_text(encoding="utf-8"))
        row(editor, "1,000 tools, with 3,000 warnings", "many.yaml", many_tools(1_000))
