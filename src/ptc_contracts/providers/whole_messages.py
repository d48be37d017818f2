"""The conversation of an API in which whole messages alternate and every tool is an ordinary function."""

from __future__ import annotations

import hashlib
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, groupby
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from .. import events
from ..events import AnswerCall, AskModel, Grant, ModelResponded, OfferTools, RequestFailed, Tokens
from ..plan.checked import CheckedStage
from ..util.jsondata import Json
from . import failures
from .base import Message, ModelConversation, RawResponse
from .bodies import as_json
from .outputs import answer_in

Usage = TypeVar("Usage")
FINISHED = {
    *("", "stop", "stop_sequence", "end_turn", "eos", "eos_token", "complete"),
    *("tool_calls", "tool_call", "tool_use", "function_call"),
}
"""The reasons that servers give for a message that is whole. A gateway may pass on another API's."""


class FunctionCall(Struct, frozen=True):
    id: str
    """The provider's own, which may be empty or repeat."""
    name: str
    arguments: str


class AssistantMessage(Struct, frozen=True):
    """One response, apart from the form that its API gives it."""

    raw: RawResponse
    text: str
    usage: Tokens
    cut_off: str | None = None
    refusal: str | None = None


class MessageFormat(Struct, frozen=True):
    """How one API's responses are read. Each function raises `msgspec.ValidationError` for a malformed value."""

    content_field: str
    """The field that every true response has."""
    read_message: Callable[[Any], AssistantMessage | RequestFailed]
    """Takes a body, which may hold an error."""
    output_of: Callable[[Json], list[Any]]
    """A message of the model's, as a `RawResponse` holds it."""
    calls_in: Callable[[list[Any]], list[FunctionCall]]


class CallIds(Struct, frozen=True):
    ledger: str
    """Unique in the conversation."""
    wire: str
    """Unique in its message: the provider's own id wherever that can serve."""


class WholeMessageReader:
    """Reads one conversation's responses into events, and gives each call an id that no other has."""

    def __init__(self, format: MessageFormat) -> None:
        self._format = format
        self._used_ids: set[str] = set()

    def read(
        self, body: Any, stage: CheckedStage, *, with_remarks: bool = False
    ) -> tuple[ModelResponded | RequestFailed, RawResponse | None]:
        """This changes nothing. `with_remarks` also gives the text that stands beside calls."""
        try:
            message = self._format.read_message(body)
            if isinstance(message, RequestFailed):
                return message, None
            calls = self._format.calls_in(message.raw.output)
        except msgspec.ValidationError as error:
            return ModelResponded([], malformed=f"the response cannot be read: {error}"), None
        items: list[events.Item] = []
        if message.refusal is not None:
            items.append(events.ModelRefusal(message.refusal))
        elif not calls or (with_remarks and message.text.strip()):
            items.append(events.Answer(answer_in(message.text, stage)))
        for call, ids in zip(calls, self._ids_for(calls), strict=True):
            tool = stage.contract.plan.tools.get(call.name)  # These APIs have no namespaces to report.
            items.append(
                events.ToolCall(ids.ledger, call.name, call.arguments, namespace=tool.namespace if tool else None)
            )
        metadata = body.get("metadata")
        simulated = isinstance(metadata, dict) and metadata.get("simulated") == "true"
        return ModelResponded(items, replace(message.usage, simulated=simulated), message.cut_off), message.raw

    def take_ids(self, calls: list[FunctionCall]) -> list[CallIds]:
        """The ids that `read` gave these calls. No later call gets one of them."""
        found = self._ids_for(calls)
        self._used_ids.update(ids.ledger for ids in found)
        return found

    def _ids_for(self, calls: list[FunctionCall]) -> list[CallIds]:
        """These depend only on the conversation so far, so a resume finds the same."""
        used, given, taken = self._used_ids, {call.id for call in calls}, set[str]()
        invented = (each for each in _invented_ids(len(used)) if each not in used and each not in given)
        found = []
        for call in calls:
            is_usable = bool(call.id) and call.id not in taken
            is_new = call.id not in used and not events.is_guards_own(call.id)
            ledger = call.id if is_usable and is_new else next(invented)
            found.append(CallIds(ledger, call.id if is_usable else ledger))
            taken.add(call.id)
        return found


class WholeMessageConversation(ModelConversation):
    """Messages are only ever appended, since some models refuse a history that has changed."""

    _format: MessageFormat

    def __init__(self, stage: CheckedStage, fixed: Json, opening: Sequence[Message]) -> None:
        self._stage, self._fixed, self._opening = stage, fixed, list(opening)
        self._history: list[Json] = []
        """Up to the model's last message. What follows that is built anew for each request."""
        self._calls: list[CallIds] = []
        self._reader = WholeMessageReader(self._format)
        self._answers: dict[str, str] = {}
        self._notes: list[str] = []
        self._answer_only = False

    # The API's own forms

    @abstractmethod
    def _opening_messages(self, opening: list[Message]) -> list[Json]: ...

    @abstractmethod
    def _assistant_messages(self, output: list[Any], call_ids: list[str]) -> list[Json]: ...

    @abstractmethod
    def _user_messages(self, results: list[tuple[str, str]], note: str) -> list[Json]:
        """`results` holds each call's id and the text that answers it."""

    @abstractmethod
    def _request(self, messages: list[Json], *, may_call: bool) -> Json: ...

    # What every such API shares

    def read(self, body: Any) -> tuple[ModelResponded | RequestFailed, RawResponse | None]:
        return self._reader.read(as_json(body), self._stage)

    def add_response(self, response: RawResponse) -> None:
        self._history += self._unsent()
        self._calls = self._reader.take_ids(self._format.calls_in(response.output))
        self._history += self._assistant_messages(response.output, [ids.wire for ids in self._calls])
        self._answers, self._notes = {}, []

    def apply(self, decision: AskModel | AnswerCall | Grant | OfferTools) -> None:
        if isinstance(decision, AnswerCall):
            self._answers[decision.id] = decision.text
        elif isinstance(decision, AskModel):
            self._answer_only = decision.answer_only
            if decision.feedback:
                self._notes.append(decision.feedback)

    def _unsent(self) -> list[Json]:
        if not self._history:
            return self._opening_messages(_alternating([*self._opening, *(Message("user", n) for n in self._notes)]))
        results = [(ids.wire, self._answers[ids.ledger]) for ids in self._calls if ids.ledger in self._answers]
        return self._user_messages(results, "\n\n".join(self._notes))

    def request(self, chained: bool | None = None) -> Json:
        may_call = bool(self._fixed.get("tools")) and not self._answer_only
        return self._request([*self._history, *self._unsent()], may_call=may_call)


def usage_in(value: Any, form: type[Usage]) -> Usage | None:
    """Usage that cannot be read counts as not reported. The message itself is still good."""
    try:
        return msgspec.convert(value, form, strict=False)
    except msgspec.ValidationError:
        return None


def failure_in(body: Any, content_field: str) -> RequestFailed | None:
    """`content_field` is the one that every true response of the API has."""
    if failures.has_error(body):
        return failures.read_error(body)
    return None if isinstance(body, dict) and body.get(content_field) is not None else failures.foreign(body)


def text_of(content: Any) -> str:
    """The text of a message's content, which is a string or a list of parts."""
    if isinstance(content, list):
        parts = (part for part in content if isinstance(part, dict) and part.get("type") == "text")
        return "".join(str(part.get("text") or "") for part in parts)
    return content if isinstance(content, str) else ""


def _invented_ids(start: int) -> Iterator[str]:
    """Nine letters and digits each, which is the only form that every chat template takes."""
    return (hashlib.sha256(b"%d" % number).hexdigest()[:9] for number in count(start))


def _alternating(messages: Iterable[Message]) -> list[Message]:
    """Some chat templates refuse an empty message, or two in a row from one side."""
    runs = groupby((each for each in messages if each.text.strip()), lambda each: each.role)
    return [Message(role, "\n\n".join(each.text for each in run)) for role, run in runs]
