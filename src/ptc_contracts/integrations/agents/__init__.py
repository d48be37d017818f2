"""Contracts for the OpenAI Agents SDK.

The SDK's runner sees a contract as one tool call, inside which our own runner drives the model and the handlers. So no
rule is written twice, and the SDK never holds an item that the guard has not passed.
"""

from __future__ import annotations

from ...util.extras import needing

with needing("agents"):
    from .agent import guarded
    from .outcomes import ContractFailed, result_of, resuming

__all__ = ["ContractFailed", "guarded", "result_of", "resuming"]
