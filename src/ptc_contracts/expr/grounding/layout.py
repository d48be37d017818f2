"""What the layout of a text accounts for: the numbering of its lists, and how many items they have."""

from __future__ import annotations

import re
from collections import Counter

_MARKERS = (
    r"(?m)^[ \t>#*_+-]{0,24}(?P<label>)(?P<number>[0-9]{1,4})(?:[.):、](?![0-9])|\ufe0f?\u20e3)",
    r"(?m)^[ \t]{0,24}(?P<label>\|)[ *]{0,24}(?P<number>[0-9]{1,4})[ *.]{0,24}\|",
    r"(?P<label>[(\[#]|[:;,.] )(?P<number>[0-9]{1,3})(?:[)\]]|(?<!\(.)[.:] )",
    r"(?m)\b(?P<label>[^\W\d_a-z][^\W\d_]{1,19}) #?(?P<number>[0-9]{1,3})"
    r"(?=[*_]{0,3}(?::(?![0-9])| ?\(| [-–—] |\*\*|$))",
)
_ALWAYS_A_LABEL = r"(?i)\b(?:option|step|choice|part)s? #?([1-9])\b(?![.,][0-9])"
_ITEM = r"(?m)^(?P<indent>[ \t]{0,24})(?:(?P<item>[-*+•] |[0-9]{1,4}[.)] )|(?P<row>\|)|\S)"


def numbering(text: str) -> set[int]:
    """Where the numbers stand that count from 1 without a gap, as in `2.`, `(2)` and `Option 2:`."""
    places = {match.start(1) for match in re.finditer(_ALWAYS_A_LABEL, text)}
    for pattern in _MARKERS:
        highest: Counter[str] = Counter()
        for match in re.finditer(pattern, text):
            label = match["label"] if match["label"].isalpha() else ""
            if 1 <= (number := int(match["number"])) <= highest[label] + 1:
                highest[label] = max(highest[label], number)
                places.add(match.start("number"))
    return places


def item_counts(text: str) -> set[int]:
    """The number of items in each list, and of rows in each table."""
    counts: set[int] = set()
    lists: Counter[int] = Counter()
    rows = 0
    for line in re.finditer(_ITEM, text + "\n."):
        indent = len(line["indent"])
        for ended in [depth for depth in lists if depth > indent or (depth == indent and not line["item"])]:
            counts.add(lists.pop(ended))
        if line["item"]:
            lists[indent] += 1
        if rows > 2 and not line["row"]:
            counts.add(rows - 2)  # Less the heading and the line below it.
        rows = rows + 1 if line["row"] else 0
    return counts
