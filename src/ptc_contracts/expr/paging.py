"""Whether the calls to a paged tool read the whole listing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .values import EvaluationError, Keyer, named

_NO_PAGE = (None, "")


def paging_fault(key: Keyer, asked: Sequence[Any], following: Sequence[Any], first: Any = None) -> str | None:
    """What is wrong with the pages that were read, or None if they are the whole listing, each page once.

    `asked` holds the cursor, page number or offset of each call, and `following` that of the page after it.
    """
    if len(asked) != len(following):
        raise EvaluationError("`every_page` needs two lists with one item for each call")
    start = None if first in _NO_PAGE else first

    def title(page: Any) -> str:
        return "the first page" if page == start else f"the page {named(page)}"

    unvisited: dict[Any, tuple[Any, Any]] = {}
    for written, after in zip(asked, following, strict=True):
        page = start if written in _NO_PAGE else written
        if key(page) in unvisited:
            return f"{title(page)} was read more than once"
        unvisited[key(page)] = page, after
    read, page = set(unvisited), start
    while key(page) in unvisited:
        _, page = unvisited.pop(key(page))
        if page in _NO_PAGE:
            return next(
                (f"{title(stray)} does not follow from the first page" for stray, _ in unvisited.values()), None
            )
    return f"the pages lead back to {title(page)}" if key(page) in read else f"{title(page)} was not read"
