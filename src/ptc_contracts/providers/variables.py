"""The environment variables that tools' options name as `${NAME}`. Their values are secrets."""

from __future__ import annotations

import os

from ..errors import UsageError
from ..plan.checked import CheckedPlan
from ..plan.model import VARIABLE
from ..util.jsondata import leaves

TEXT_KEYS = ("type", "description", "server_description", "format")
"""Under these keys `${NAME}` means only itself."""


def values_of(contract: CheckedPlan) -> dict[str, str]:
    """Raises `UsageError` if one is not set."""
    values = {}
    for tool in contract.used_with_options:
        for path, text in leaves(tool.spec.options):
            for name in VARIABLE.findall(str(text)) if set(path).isdisjoint(TEXT_KEYS) else ():
                if not os.environ.get(name):
                    raise UsageError(f"the tool `{tool.name}` needs the environment variable {name}, which is not set")
                values[name] = os.environ[name]
    return values
