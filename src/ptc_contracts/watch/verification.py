"""Running the guard over a finished conversation."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ..contract import Contract, start_event
from ..errors import InputError
from ..plan.checked import CheckedPlan
from ..providers import prices as price_tables
from ..providers.openai import transcript as transcripts
from ..providers.openai.wire import as_json
from ..result import Result
from ..util.files import read_json_values
from .watcher import Watcher


def verify(
    contract: Contract,
    transcript: str | os.PathLike[str] | Sequence[Any],
    input: Any = None,
    *,
    context: Any = None,
    prices: price_tables.PriceSource = None,
) -> Result:
    """Judge a transcript: a list of items or of exchanges, or a JSON or JSON Lines file that holds one."""
    from_file = isinstance(transcript, str | os.PathLike)
    records = _read(Path(transcript)) if isinstance(transcript, str | os.PathLike) else [*map(_plain, transcript)]
    checked = _without_request_budgets(contract.checked) if transcripts.is_item_list(records) else contract.checked
    watcher = Watcher(checked, start_event(input, context), price_tables.load(prices))
    try:
        turns = list(transcripts.turns(records))
    except InputError as error:
        raise InputError(f"{transcript}: {error}") if from_file else error from None
    for turn in turns:
        watcher.sent(watcher.unrecorded_request(turn.response) if turn.request is None else turn.request)
        if turn.response is not None:
            watcher.observe(turn.response, (turn.request or {}).get("model"))
    return watcher.finish()


def _read(path: Path) -> list[Any]:
    values = read_json_values(path)
    return values[0] if len(values) == 1 and isinstance(values[0], list) else values


def _plain(record: Any) -> Any:
    is_exchange = isinstance(record, dict) and "response" in record
    return record | {"response": as_json(record["response"])} if is_exchange else as_json(record)


def _without_request_budgets(contract: CheckedPlan) -> CheckedPlan:
    """A list of items does not show where one response ended, nor what it cost."""
    stages = {
        name: replace(stage, budget=replace(stage.budget, requests=sys.maxsize, tokens=None, cost=None))
        for name, stage in contract.plan.stages.items()
    }
    return CheckedPlan(replace(contract.plan, stages=stages), lambda finding: None)
