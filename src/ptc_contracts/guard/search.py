"""Tool search that the client executes. It offers only what the stage and the context allow."""

from __future__ import annotations

import re

from ..expr.indexes import Scope
from ..expr.rule import Rule
from ..plan.checked import CheckedStage, CheckedUse

_MOST = 10


def offer(stage: CheckedStage, scope: Scope, query: str) -> list[str]:
    """The deferred tools that best fit a query. If none does, the first few, so that the model can still go on."""
    wanted, spaces = _words(query), stage.contract.plan.namespaces
    scores = {}
    for name, use in stage.uses.items():
        spec = use.tool.spec
        if spec.defer and _may_be_called(use, scope):
            about = f"{spec.description} {spec.namespace or ''} {spaces.get(spec.namespace or '', '')}"
            named = 100 if name in query else 0
            scores[name] = named + 3 * len(wanted & _words(name)) + len(wanted & _words(about))
    return (sorted(filter(scores.__getitem__, scores), key=lambda name: -scores[name]) or list(scores))[:_MOST]


def _words(text: str) -> set[str]:
    """Words, cut short so that their endings do not matter. In a script without spaces, characters."""
    return {word[:5].casefold() for word in re.findall(r"[\u2e80-\ud7ff]|[A-Z]?[^\W_A-Z\u2e80-\ud7ff]+|[A-Z]+", text)}


def _may_be_called(use: CheckedUse, scope: Scope) -> bool:
    """False if some part of `allow` fails whatever the arguments are, and whatever calls come first."""
    tests = use.allow.typed.conjuncts() if use.allow else ()
    settled = (test for test in tests if all(n.partition(".")[0] in ("input", "context", "stages") for n in test.free))
    return use.spec.max_calls != 0 and not any(Rule(test, test.text).objection(scope) for test in settled)
