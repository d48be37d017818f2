from typing import Any

from ...transports.clients import new_client
from ..sdk import SDK


def default_client() -> Any:
    return new_client(SDK)
