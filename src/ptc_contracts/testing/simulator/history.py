"""Telling a chat's history from the turn under way. A request has no field for that, so the host's wording decides.

Some APIs join the messages that follow one another with a blank line, so all that is looked for here is a paragraph.
"""

from __future__ import annotations

import re

IS_CHAT = "This is a chat."
"""What the prompt of a chat's stage says."""
DATA = re.compile(r"(?:\A|\n\n)The stage's data(?:, as JSON:\n(.*)| is too large to show here.*)(?=\n\n|\Z)")
_RECORD = re.compile(r"(?:\A|\n\n)The host's record of the .*(?:\n.+)*")
_FEEDBACK = re.compile(
    r"(?:\A|\n\n)(?:The host rejected this\.|The host has run this stage's program|The program looked at this"
    r"|The stage `.*` did not finish|This stage was interrupted)"
)


def read(messages: list[tuple[str, str]]) -> tuple[list[str], int]:
    """The user's messages, and how many of `messages` came before the model's first move. Each is a role and a text."""
    said: list[str] = []
    length = 0
    for number, (role, text) in enumerate(messages, 1):
        if role != "user":
            continue
        before, *feedback = _FEEDBACK.split(text, maxsplit=1)
        if before:
            parts = _RECORD.split(DATA.sub("", before).removeprefix("\n\n"))
            said += (part.removeprefix("\n\n") for part in parts if part)
            length = number
        if feedback:
            break
    return said, length
