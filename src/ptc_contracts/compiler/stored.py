"""Loading a stored plan, such as `guard.json`. It is checked again, since anyone may have edited it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import msgspec

from ..errors import InputError
from ..plan.checked import CheckedPlan
from ..plan.model import FORMAT, Plan
from ..plan.upgrade import upgraded
from ..schema.dialects import modernised
from ..util import limits
from ..util.diagnostics import Finding
from ..util.jsondata import Json, KeyPath, dotted
from . import pasted
from .checks import CHECKS


def load(data: Any, origin: str) -> CheckedPlan:
    version = data.get("format") if isinstance(data, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise InputError(f"{origin} has format {version}, and this release reads {FORMAT}; upgrade ptc-contracts")
    if version is None:
        raise InputError(f"{origin} is JSON, but no compiled contract; name a YAML contract or its guard.json")
    try:
        plan = msgspec.convert(upgraded(data), Plan)
        if len(plan.stages) > limits.STAGES:
            raise InputError(f"{origin} has more than the limit of {limits.STAGES:,} stages")
        findings = [found for path, schema in _schemas(plan) for found in _findings(schema, path)]
        if not findings:
            contract = CheckedPlan(plan, findings.append)
            findings += [finding for check in CHECKS for finding in check(contract)]
    except (msgspec.ValidationError, RecursionError) as error:
        findings = [Finding("invalid-value", str(error), ())]
    if findings:
        problems = "".join(f"\n  {dotted(each.path) or 'file'}: {each.message}" for each in findings[:10])
        raise InputError(f"{origin} is not a valid compiled contract; compile it again:{problems}")
    return contract


def _findings(schema: Json, path: KeyPath) -> list[Finding]:
    if modernised(schema) != schema:
        return [Finding("invalid-schema", "this schema is not in the form that the compiler writes", path)]
    return pasted.findings(schema, path)


def _schemas(plan: Plan) -> Iterator[tuple[KeyPath, Json]]:
    yield from ((("input",), plan.input), (("context",), plan.context))
    for name, tool in plan.tools.items():
        yield ("tools", name, "parameters"), tool.parameters
        yield ("tools", name, "returns"), tool.returns or {}
    for name, stage in plan.stages.items():
        yield ("stages", name, "output"), stage.output or {}
