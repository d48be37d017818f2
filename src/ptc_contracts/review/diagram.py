"""A contract's stages as a Mermaid flowchart. The contract's own words are escaped and never serve as ids."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator

from ..errors import UsageError
from ..plan.model import Plan, Stage

_LONGEST_CONDITION = 120


def mermaid(plan: Plan, direction: str = "TD") -> str:
    if not plan.stages:
        raise UsageError(f"the contract `{plan.name}` has no stages, so there is nothing to draw")
    ids = {name: f"s{index}" for index, name in enumerate(plan.stages)}
    lines = [f'start(["{_escaped(plan.name)}"]) --> s0']
    for name, stage in plan.stages.items():
        label = "<br/>".join([f"<b>{_escaped(name)}</b>", *map(_escaped, _facts(plan, stage))])
        lines.append(f'{ids[name]}[["{label}"]]' if stage.mode == "program" else f'{ids[name]}["{label}"]')
    lines.append('done(["completed"])')
    for name, stage in plan.stages.items():
        lines += (f"{ids[name]} {arrow}" for arrow in _arrows(stage, ids))
    writers = [ids[n] for n, stage in plan.stages.items() if any(plan.tools[t].effect == "write" for t in stage.tools)]
    if writers:
        lines += ["classDef writes stroke:#d97706,stroke-width:3px", f"class {','.join(writers)} writes"]
    return f"flowchart {direction}\n" + "".join(f"    {line}\n" for line in lines)


def _facts(plan: Plan, stage: Stage) -> Iterator[str]:
    rules = len(stage.ensure) + (len(stage.answer.mention) + len(stage.answer.ensure) if stage.answer else 0)
    route = stage.mode if stage.program is None else "pinned program"
    yield f"{route}, {rules or 'no'} rule{'' if rules == 1 else 's'}"
    for name, use in stage.tools.items():
        effect = plan.tools[name].effect
        unasked = " (no approval)" if effect == "write" else ""
        approval = {"always": " (approval)", "never": unasked}.get(use.approval, " (approval at times)")
        yield f"{effect}s: {name}{approval}"


def _arrows(stage: Stage, ids: dict[str, str]) -> Iterator[str]:
    otherwise = '-->|"otherwise"|' if stage.handoff and stage.handoff[0].when is not None else "-->"
    for number, handoff in enumerate(stage.handoff, 1):
        if handoff.when is None:
            yield f"{otherwise} {ids[handoff.to]}"
        else:
            when = " ".join(handoff.when.split())
            when = when if len(when) <= _LONGEST_CONDITION else f"{when[:_LONGEST_CONDITION]}…"
            rows = textwrap.wrap(f"{'if' if number == 1 else f'else ({number}) if'} {when}", 40, break_long_words=False)
            yield f'-->|"{"<br/>".join(map(_escaped, rows))}"| {ids[handoff.to]}'
    if not stage.handoff or stage.handoff[-1].when is not None:
        yield f"{otherwise} done"
    if stage.on_failure is not None:
        yield f'-.->|"on failure"| {ids[stage.on_failure]}'


def _escaped(text: str) -> str:
    """Mermaid reads Markdown, HTML, icons, formulas and directives in a label. It reads none of them in entities."""
    special = r"[^\w ,.()=:]|(?<![^\W_])_|_(?![^\W_])|:(?! )|(?<=\d)[.)](?= )|(?<=www)\."
    return re.sub(special, lambda found: f"#{ord(found[0]) if found[0].isprintable() else 32};", text)
