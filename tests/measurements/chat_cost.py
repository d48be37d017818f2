"""The CPU time of one turn as a chat grows, beside the time that the SDK needs to send the same requests.

    python tests/measurements/chat_cost.py [JOURNAL]

The model is a canned reply in process. Each turn opens the chat anew and reads an order, and every fifth refunds it.
"""

import json
import os
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

import httpx2
import openai

import ptc_contracts as ptc

sys.path.insert(0, str(Path(__file__).parent.parent))

from support import call, contract, message, response

CONTRACT = """
chat: {budget: {turns: 1000}}
tools:
  order: {effect: read, args: {id: string}, returns: {owed: integer, item: string}}
  refund: {effect: write, args: {id: string, amount: integer}, returns: {receipt: string}}
stages:
  help:
    mode: direct
    goal: Help the customer.
    tools:
      order:
        allow: any(mentions(text, args.id) for text in chat.messages)
      refund:
        allow: any(c.args.id == args.id and args.amount <= c.result.owed for c in chat.calls.order)
        approval: never
        once_per: args.id
"""
HANDLERS = {
    "order": lambda id: {"owed": 89, "item": "Walking boots, size 42, brown"},
    "refund": lambda id, amount: {"receipt": f"R-{id}"},
}


def replies_for(turn):
    refund = [call("refund", {"id": f"A-{turn}", "amount": 10})] if turn % 5 == 0 else []
    answer = message(f"Order A-{turn} has $89 owed. Is there anything else that I can help you with today?")
    return [response(item) for item in (call("order", {"id": f"A-{turn}"}), *refund, answer)]


def measure(journal):
    replies, sent, times = [], [], {}

    def post(request):
        sent.append(request.content)
        return httpx2.Response(200, json=replies.pop(0))

    http = httpx2.Client(transport=httpx2.MockTransport(post))
    client = openai.OpenAI(api_key="none", base_url="http://simulator.invalid/v1", http_client=http)
    source, chat_id = contract(CONTRACT), os.urandom(8).hex()
    for turn in range(1, 205):
        sent.clear()
        replies += replies_for(turn) * 3
        began = time.process_time()
        chat = ptc.chat(source, chat_id, handlers=HANDLERS, client=client, journal=journal)
        assert chat.send(f"What about my order A-{turn}? It is not what I hoped for.").status == "completed"
        times[turn] = [time.process_time() - began]
        bodies = [json.loads(each) for each in sent]
        for send in (
            lambda body: client.responses.create(**body),
            lambda body: client.post("/responses", body=body, cast_to=object),
        ):
            began = time.process_time()
            for body in bodies:
                send(body)
            times[turn].append(time.process_time() - began)
    print("turn, then in ms of CPU: ptc.chat, responses.create, client.post")
    for middle in (5, 50, 200):
        columns = zip(*(times[turn] for turn in range(middle - 4, middle + 5)), strict=True)
        print(middle, *(f"{1000 * median(column):.1f}" for column in columns))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        place = sys.argv[1] if sys.argv[1:] else f"{folder}/runs.db"
        with closing(ptc.open_journal(place)) as opened:
            measure(opened)
