"""Failures are sorted by what can cure them, in whichever form a server or a gateway reports them."""

import socket
import time
from email.utils import formatdate

import anthropic
import openai
import pytest

import ptc_contracts as ptc
from ptc_contracts.providers import failures
from ptc_contracts.testing import Say, Simulator
from ptc_contracts.testing.server import Reply, Server, refusal

from support import HANDLERS, IDS, codes, pay, shop

PROVIDERS = ["openai", "openai-chat", "anthropic"]


def error(status=None, message="No.", headers=None, **fields):
    return {"error": {"message": message, **fields}, "status": status, "headers": headers}


@pytest.mark.parametrize(
    ("body", "kind", "unprocessed"),
    [
        (error(429), "transient", True),
        (error(500), "transient", False),
        (error(529, type="overloaded_error"), "transient", False),
        (error(200, type="overloaded_error"), "transient", False),
        (error(code=429), "transient", False),
        (error(code="502"), "transient", False),
        (error(), "transient", False),
        ([{"error": {"code": 503, "status": "UNAVAILABLE"}}], "transient", False),
        (error(400, headers={"X-Should-Retry": "true"}), "transient", True),
        (error(400, "Invalid `previous_response_id`."), "transient", True),
        (error(500, headers={"x-should-retry": "false"}), "permanent", False),
        (error(401), "permanent", True),
        (error(424), "permanent", False),
        (error(code=402), "permanent", False),
        (error(429, code="insufficient_quota"), "permanent", True),
        (error(429, "Request too large for m on tokens per min", code="rate_limit_exceeded"), "permanent", True),
        (error(400, code="context_length_exceeded"), "incurable", True),
        (error(code="context_length_exceeded"), "incurable", False),
        (error(400, "prompt is too long: 9 tokens > 8 maximum"), "incurable", True),
        (error(400, "This model's maximum context length is 8 tokens."), "incurable", True),
        (error(400, "The input token count (9) exceeds the maximum number of tokens allowed (8)."), "incurable", True),
        (error(413), "incurable", True),
        (error(400, code="content_filter"), "incurable", True),
    ],
)
def test_the_sorting(body, kind, unprocessed):
    failed = failures.read_error(body)
    assert (failed.kind, failed.unprocessed) == (kind, unprocessed)


LIMITS = {"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "1m2s"}
LIMITS |= {"x-ratelimit-remaining-requests": "5", "x-ratelimit-reset-requests": "1h"}


@pytest.mark.parametrize(
    ("body", "seconds"),
    [
        (error(429, headers={"retry-after-ms": "1500", "retry-after": "2"}), 1.5),
        (error(429, headers={"Retry-After": "7"}), 7),
        ({"status": 429, "error": {"headers": {"retry-after": 7}}}, 7),
        (error(429, "Please try again in 1m3.5s."), 63.5),
        (error(429, "Please try again in 20ms."), 0.02),
        (error(429, "Please retry after 10 seconds."), 10),
        (error(429, details=[{"retryDelay": "34s"}]), 34),
        (error(429, headers=LIMITS), 62),
        (error(429, headers={"retry-after": "soon", "retry-after-ms": "nan"}), None),
    ],
)
def test_every_hint_of_when_to_retry(body, seconds):
    assert failures.read_error(body).retry_after == seconds


def test_a_date_as_the_time_to_retry():
    body = error(503, headers={"retry-after": formatdate(time.time() + 100, usegmt=True)})
    assert 50 < failures.read_error(body).retry_after <= 100


@pytest.fixture
def closed_url():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # It never listens.
        yield f"http://127.0.0.1:{ours.getsockname()[1]}"


@pytest.mark.parametrize(("retries", "unprocessed"), [(0, True), (1, False)])
@pytest.mark.parametrize("sdk", [openai.OpenAI, anthropic.Anthropic])
def test_a_refused_connection_sent_nothing_unless_the_sdk_had_tried_before(sdk, retries, unprocessed, closed_url):
    client = sdk(base_url=closed_url, api_key="key", max_retries=retries)
    with client, pytest.raises((openai.APIConnectionError, anthropic.APIConnectionError)) as raised:
        client.post("/responses", cast_to=object)
    failed = failures.read_exception(raised.value)
    assert (failed.kind, failed.unprocessed) == ("transient", unprocessed)
    assert not failures.read_exception(ConnectionResetError()).unprocessed


def run(provider, first, stages=None, **options):
    """The first request gets `first`, and the others an honest answer."""
    waiting = [first]
    with (
        Simulator([Say("Done.")]) as simulator,
        Server(lambda request, _: waiting.pop() if waiting else simulator.respond(request, None, provider)) as server,
    ):
        sdk, url = (anthropic.Anthropic, server.origin) if provider == "anthropic" else (openai.OpenAI, server.url)
        with sdk(base_url=url, api_key="key") as client:
            guarded = shop(stages or pay())
            return ptc.run(guarded, IDS, handlers=HANDLERS, provider=provider, model="m", client=client, **options)


class Plain(Reply):
    """A gateway's own answer, which is no stream even if one was asked for."""

    def over_http(self, request, provider="openai"):
        return super().over_http({}, provider)


@pytest.mark.parametrize("body", [{"message": "upstream timeout"}, [], "busy", {"error": {"code": 429}}])
@pytest.mark.parametrize("transport", ["http", "stream"])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_200_that_is_no_response_is_retried(provider, transport, body, monkeypatch):
    monkeypatch.setattr("ptc_contracts.guard.requests._DELAYS", (0.001,) * 4)
    assert run(provider, Plain(body), transport=transport).status == "completed"


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_context_overflow_goes_to_on_failure(provider):
    stages = pay(more="on_failure: sorry") + "  sorry: {mode: direct, goal: Apologise.}"
    result = run(provider, refusal("The prompt is too long.", provider=provider), stages)
    assert (list(result.stages), codes(result), result.resumable) == (["sorry"], ["api-error"], False)


def test_a_server_that_refuses_the_hosted_runtime_gets_the_fix():
    result = run("openai", refusal("Tool 'programmatic_tool_calling' is not supported with m."))
    assert "`runtime: local`" in result.failure.reason


@pytest.mark.parametrize(
    "message",
    [
        "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096",
        "Please reduce the length of the messages or completion.",
        "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
        "Your request exceeded model token limit: 8192",
        "total number of tokens in the prompt cannot exceed 4081",
        "Range of input length should be [1, 30720]",
        "litellm.ContextWindowExceededError: no",
    ],
)
def test_other_servers_words_for_a_context_overflow(message):
    assert failures.read_error(error(400, message)).kind == "incurable"


@pytest.mark.parametrize(
    "reset",
    [
        lambda at: "30",
        lambda at: str(int(at)),
        lambda at: str(int(at * 1000)),
        lambda at: time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at)),
    ],
)
def test_each_spelling_of_a_limits_reset(reset):
    headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": reset(time.time() + 30)}
    for body in (error(429, headers=headers), error(code=429, metadata={"headers": headers})):
        assert failures.read_error(body).retry_after == pytest.approx(30, abs=5)


@pytest.mark.parametrize(
    "body", [error(429, headers={"x-ms-retry-after-ms": "7000"}), error(429, "Please wait 7 seconds before retrying.")]
)
def test_rarer_retry_hints(body):
    assert failures.read_error(body).retry_after == 7


def test_a_long_message_is_not_cut_inside_a_key():
    assert "hunter" not in failures.read_error(error(401, "no " * 163 + "hunter2-hunter2")).message
    assert "hunter" not in failures.foreign({"note": "no " * 61 + "hunter2-hunter2"}).message
