"""The frozen contract. `guard.json` is its JSON; expressions stay source text and are checked again on loading."""

from __future__ import annotations

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from ..util.jsondata import Json

FORMAT = 2
"""The version of `guard.json`. `upgrade.py` reads the earlier ones."""
STAGE_INPUT = "stage_input"
"""The built-in tool of program stages."""
RUN_PROGRAM = "run_program"
"""The one tool that the model gets on the local runtime."""
TOOL_NAME = r"[a-zA-Z0-9_-]{1,64}"
VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
"""In a tool's options, `${NAME}` stands for an environment variable."""
DEFAULT_PROVIDER = "openai"
UNREADABLE = "\0"
"""While compiling, stands for text whose mistake has been reported."""

Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]
Amount = Annotated[float, Meta(gt=0)]
Kind = Literal["function", "custom", "mcp", "shell", "apply_patch", "code_interpreter", "web_search", "file_search"]
Runtime = Literal["hosted", "local"]


class _PlanPart(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Tool(_PlanPart, frozen=True, kw_only=True):
    effect: Literal["read", "write"]
    description: str = ""
    parameters: Json
    """All that the handler takes, bound arguments included."""
    returns: Json | None = None
    bind: dict[str, str] = field(default_factory=dict)
    error_when: str | None = None
    timeout: Amount = 30.0
    rate: Amount | None = None
    """Calls that may start each second, across all the runs of a process."""
    idempotent: bool = False
    repeatable: bool = False
    kind: Kind = "function"
    options: Json = field(default_factory=dict)
    namespace: str | None = None
    defer: bool = False
    upstream: str | None = None
    """Its name on its MCP server, if that differs."""

    @property
    def is_hosted(self) -> bool:
        """Whether the provider runs it, so that it has no handler."""
        if self.kind == "shell":
            environment = self.options.get("environment")
            return isinstance(environment, dict) and environment.get("type") != "local"
        return self.kind in ("mcp", "code_interpreter", "web_search", "file_search")

    @property
    def runs_unasked(self) -> bool:
        """Whether the guard learns of a call only after it has run."""
        return self.is_hosted and self.kind != "mcp"


class Use(_PlanPart, frozen=True, kw_only=True):
    """The rules for one tool in one stage."""

    allow: str | None = None
    once_per: str | None = None
    once_across_runs: bool = False
    once_for: Amount | None = None
    """Seconds for which a key stays used across runs. None is for ever."""
    max_calls: Count | None = None
    approval: str
    """`always`, `never`, or an expression that says when."""
    tolerate: Count = 0
    tolerate_percent: Annotated[float, Meta(ge=0, le=100)] = 0.0
    tolerate_is_explicit: bool = False
    """Whether the contract says `tolerate`. In a direct stage, failed reads are limited only if it does."""
    in_program: bool = False


class Budget(_PlanPart, frozen=True, kw_only=True):
    calls: Count = 1000
    programs: Positive = 5
    requests: Positive = 50
    time: Amount = 600.0
    tokens: Positive | None = None
    cost: Amount | None = None


class ChatBudget(_PlanPart, frozen=True, kw_only=True):
    """The limits on a whole chat."""

    turns: Positive = 200
    tokens: Positive = 10_000_000
    cost: Amount | None = None


class AnswerRules(_PlanPart, frozen=True, kw_only=True):
    mention: tuple[str, ...] = ()
    ensure: dict[str, str] = field(default_factory=dict)
    template: str | None = None


class Handoff(_PlanPart, frozen=True, kw_only=True):
    to: str
    when: str | None = None


class Stage(_PlanPart, frozen=True, kw_only=True):
    mode: Literal["program", "direct"]
    goal: str
    model: str | None = None
    provider: str = DEFAULT_PROVIDER
    runtime: Runtime = "hosted"
    """Where the programs run that the model writes."""
    request: Json = field(default_factory=dict)
    tools: dict[str, Use] = field(default_factory=dict)
    tool_search: Literal["hosted", "client"] = "hosted"
    concurrency: Positive = 8
    retries: Count = 1
    repairs: Count = 1
    budget: Budget = Budget()
    output: Json | None = None
    computed: dict[str, str] = field(default_factory=dict)
    """The fields of the output that the guard fills in, each with its expression."""
    let: dict[str, str] = field(default_factory=dict)
    ensure: dict[str, str] = field(default_factory=dict)
    unchecked: tuple[str, ...] = ()
    answer: AnswerRules | None = None
    answer_sources: tuple[str, ...] | Literal["any"] | None = None
    """`answer.sources`, or None for the default. It stands apart because it does not by itself ask for an answer."""
    handoff: tuple[Handoff, ...] = ()
    on_failure: str | None = None
    program: str | None = None
    """The code of the pinned program."""
    prompt: str = ""

    @property
    def answers(self) -> bool:
        """Whether its result always holds an answer."""
        ends_in_message = self.mode == "program" and self.program is None and self.runtime == "hosted"
        return self.answer is not None or self.output is None or ends_in_message


class Plan(_PlanPart, frozen=True, kw_only=True):
    format: int = FORMAT
    name: str
    description: str = ""
    input: Json
    context: Json
    chat: ChatBudget | None = None
    """None unless the contract is a chat, in which each of the user's messages starts a run."""
    namespaces: dict[str, str] = field(default_factory=dict)
    tools: dict[str, Tool] = field(default_factory=dict)
    stages: dict[str, Stage] = field(default_factory=dict)

    @property
    def entry(self) -> str:
        return next(iter(self.stages))
