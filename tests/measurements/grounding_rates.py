"""Measure grounding on real answers: how many are sent back, and how many are caught once one figure is altered.

    python tests/measurements/grounding_rates.py [--show]

The conversations are GPT-4o's in tau-bench's airline task. An answer's sources are the policy, the tool definitions,
and the customer's messages and tool results before it. The check was developed on the tasks whose number divides by
four, which are the first half. The second half was held out at first;
docs/guides/check-answers.md has its first result.
"""

import json
import random
import re
import string
import sys
from pathlib import Path

from ptc_contracts.expr.grounding import Sources

DATA = Path(__file__).resolve().parents[3] / "shared/data/tau-airline"
AMOUNT = r"(?<=\$)[0-9]+(?:,[0-9]{3})*"
ID = r"\b(?=\w*[0-9])(?=\w*[A-Za-z])(?![0-9]+(?:st|nd|rd|th)\b)\w{5,}\b"


def answers(held_out):
    """Each answer, with its sources."""
    given = (
        (DATA / "policy.md").read_text(),
        *(tool["function"] for tool in json.loads((DATA / "tools.json").read_text())),
    )
    for line in (DATA / "conversations.jsonl").read_text().splitlines():
        conversation, seen = json.loads(line), []
        if bool(conversation["task_id"] % 4) != held_out:
            continue
        for message in conversation["messages"]:
            text = message.get("content")
            if message["role"] != "assistant":
                seen.append(json.loads(text) if text.startswith(("{", "[")) else text)
            elif text:
                yield text, Sources((*given, *seen))


def one_character_changed(written, chance):
    place = chance.choice([i for i, c in enumerate(written) if c.isdigit() or c.isupper()])
    choices = string.ascii_uppercase if written[place].isupper() else string.digits[place == 0 :]
    return written[:place] + chance.choice(choices.replace(written[place], "")) + written[place + 1 :]


def shifted(written, chance):
    amount = int(written.replace(",", ""))
    return f"{amount + chance.randint(1, max(10, amount // 2)):,}"


ALTERATIONS = {
    "an amount, one digit": (AMOUNT, one_character_changed),
    "an amount, up to half more": (AMOUNT, shifted),
    "an id, one character": (ID, one_character_changed),
}


def measure(held_out, tries=3, show=lambda *_: None):
    """For true answers and for each alteration: how many were sent back, and of how many."""
    chance, rates = random.Random(0), {name: [0, 0] for name in ("unaltered", *ALTERATIONS)}
    for text, sources in answers(held_out):
        figures = sources.ungrounded(text)
        rates["unaltered"][0] += bool(figures)
        rates["unaltered"][1] += 1
        if figures:
            show(figures, text)
            continue  # An altered copy would count as caught for the wrong reason.
        for name, (pattern, alter) in ALTERATIONS.items():
            found = list(re.finditer(pattern, text))
            for match in chance.choices(found, k=tries) if found else ():
                altered = text[: match.start()] + alter(match[0], chance) + text[match.end() :]
                rates[name][0] += bool(sources.ungrounded(altered))
                rates[name][1] += 1
    return rates


if __name__ == "__main__":
    for half, held_out in (("first half", False), ("second half", True)):
        print(half)
        for name, (sent_back, total) in measure(held_out, 10, *[print][: "--show" in sys.argv]).items():
            print(f"  {name}: {sent_back} of {total} sent back, {sent_back / total:.1%}")
