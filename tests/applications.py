"""Loops as people write them on Chat Completions and Anthropic Messages, with a scripted model."""

import asyncio
import inspect
import json
from contextlib import contextmanager

import anthropic
import openai

import ptc_contracts as ptc
from ptc_contracts.testing.server import Reply, Server

from support import (
    HANDLERS,
    IDS,
)


async def settled(value):
    return await value if inspect.isawaitable(value) else value


async def each_of(stream):
    return [event async for event in stream] if hasattr(stream, "__aiter__") else list(stream)


class Chat:
    clients = (openai.OpenAI, openai.AsyncOpenAI)

    def said(self, text, *calls):
        made = [
            {"id": f"call_{n}", "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
            for n, (name, args) in enumerate(calls)
        ]
        return {"role": "assistant", "content": text} | ({"tool_calls": made} if made else {})

    def body(self, said):
        choice = {"index": 0, "message": said, "finish_reason": "tool_calls" if "tool_calls" in said else "stop"}
        usage = {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 10}
        return {"id": "c", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice], "usage": usage}

    def results(self, outputs):
        return [{"role": "tool", "tool_call_id": id, "content": text} for id, text in outputs]

    def resource(self, client):
        return client.chat.completions

    def final(self, stream):
        return stream.get_final_completion()

    def read(self, response):
        """The message as an application keeps it, its text and its calls."""
        said = response.choices[0].message
        calls = [(c.id, c.function.name, json.loads(c.function.arguments)) for c in said.tool_calls or ()]
        return said, said.content, calls


class Messages:
    clients = (anthropic.Anthropic, anthropic.AsyncAnthropic)

    def said(self, text, *calls):
        uses = [
            {"type": "tool_use", "id": f"t{n}_{args['id']}", "name": name, "input": args}
            for n, (name, args) in enumerate(calls)
        ]
        return {"role": "assistant", "content": [*([{"type": "text", "text": text}] if text else []), *uses]}

    def body(self, said):
        reason = "tool_use" if said["content"][-1]["type"] == "tool_use" else "end_turn"
        usage = {"input_tokens": 9, "output_tokens": 1}
        return {"id": "m", "type": "message", "model": "m", "stop_reason": reason, "usage": usage} | said

    def results(self, outputs):
        return [
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": t} for id, t in outputs]}
        ]

    def resource(self, client):
        return client.messages

    def final(self, stream):
        return stream.get_final_message()

    def read(self, response):
        blocks = response.content
        calls = [(block.id, block.name, block.input) for block in blocks if block.type == "tool_use"]
        return {"role": "assistant", "content": blocks}, "".join(b.text for b in blocks if b.type == "text"), calls


class App:
    """A loop as people write them."""

    def __init__(self, api, client, how):
        self.api, self.client, self.how, self.ran, self.seen = api, client, how, [], ""
        self.messages = [{"role": "user", "content": "Go."}]

    async def respond(self):
        resource = self.api.resource(self.client.with_options(timeout=30))
        request = {"model": "m", "max_tokens": 99, "messages": self.messages}
        if self.how != "stream":
            return await settled(getattr(resource, self.how)(**request))
        manager = resource.stream(**request)
        stream = await manager.__aenter__() if hasattr(manager, "__aenter__") else manager.__enter__()
        self.seen += repr(await each_of(stream))
        return await settled(self.api.final(stream))

    async def loop(self):
        while True:
            response = await self.respond()
            self.seen += repr(response)
            said, text, calls = self.api.read(response)
            self.messages.append(said)
            if not calls:
                return text
            self.ran += [args["id"] for _, _, args in calls]
            self.messages += self.api.results([(id, json.dumps(HANDLERS[name](**args))) for id, name, args in calls])

    def run(self):
        return asyncio.run(self.loop())


@contextmanager
def app_on(api, turns, guarded, kind=0, how="create", **options):
    turns, requests = iter(turns), []
    with Server(lambda request, _: requests.append(request) or Reply(api.body(next(turns)))) as server:
        client = api.clients[kind](base_url=server.url if isinstance(api, Chat) else server.origin, api_key="key")
        app = App(api, ptc.wrap(client, guarded, input=IDS, **options), how)
        app.requests = requests
        yield app


def price(id):
    return "price", {"id": id}


def charge(id):
    return "charge", {"id": id, "cents": 100}
