"""Running the guard over a finished conversation."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ..contract import Contract
from ..errors import InputError, UsageError
from ..plan.checked import CheckedPlan
from ..providers import prices as price_tables
from ..result import Result
from ..util.files import read_json_values
from ..util.keywords import checking_keywords
from . import transcripts
from .conversation import WatchedConversation


@checking_keywords
def verify(
    contract: Contract,
    transcript: str | os.PathLike[str] | Sequence[Any] | Mapping[str, Any],
    input: Any = None,
    *,
    context: Any = None,
    prices: price_tables.PriceSource = None,
) -> Result:
    """Judge a transcript: a list of messages, items or exchanges, or a JSON or JSON Lines file that holds one."""
    if isinstance(transcript, str | os.PathLike):
        records = read_json_values(Path(transcript))
        try:
            read = transcripts.read(records, contract.checked)
        except InputError as error:
            raise InputError(f"{transcript}: {error}") from None
    else:
        read = transcripts.read(transcript, contract.checked)
    checked = contract.checked if read.has_usage else _without_request_budgets(contract.checked)
    conversation = WatchedConversation(checked, input, context, price_tables.load(prices))
    if why := conversation.watcher.why_unwatchable(read.provider):
        raise UsageError(why)
    conversation.watcher.use(read.provider)
    for each in read.exchanges:
        request = conversation.watcher.unrecorded_request(each.response) if each.request is None else each.request
        conversation.sent(read.provider, request)
        if each.response is not None:
            conversation.watcher.observe(each.response, (each.request or {}).get("model"))
    return conversation.finish()


@lru_cache(maxsize=16)
def _without_request_budgets(contract: CheckedPlan) -> CheckedPlan:
    """A list of items does not show where one response ended, nor what it cost."""
    stages = {
        name: replace(stage, budget=replace(stage.budget, requests=sys.maxsize, tokens=None, cost=None))
        for name, stage in contract.plan.stages.items()
    }
    chat = contract.plan.chat and replace(contract.plan.chat, cost=None)
    return CheckedPlan(replace(contract.plan, stages=stages, chat=chat), lambda finding: None)
