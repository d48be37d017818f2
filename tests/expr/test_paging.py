import pytest
from expr.expressions import rule


def fault(source, pages):
    found = rule(source, pages="list<Page>").objection({"pages": pages})
    return found and found.full


@pytest.mark.parametrize(
    ("pages", "expected"),
    [
        ([(None, None)], None),
        ([(None, "b"), ("b", "c"), ("c", None)], None),
        ([("b", ""), ("", "b")], None),
        ([], "the first page was not read"),
        ([("b", None)], "the first page was not read"),
        ([(None, "b"), ("c", None)], 'the page "b" was not read'),
        ([(None, "b"), ("b", "c")], 'the page "c" was not read'),
        ([(None, None), ("x", None)], 'the page "x" does not follow from the first page'),
        ([(None, None), ("", None)], "the first page was read more than once"),
        ([(None, "b"), ("b", "b")], 'the pages lead back to the page "b"'),
    ],
)
def test_cursors(pages, expected):
    source = "every_page(pages[*].cursor, pages[*].next)"
    calls = [{"cursor": cursor, "next": after} for cursor, after in pages]
    assert fault(source, calls) == expected


@pytest.mark.parametrize(
    ("offsets", "expected"),
    [
        ([20, 0, 10], None),
        ([None, 10, 20], None),
        ([10, 20], "the first page was not read"),
        ([0, 20], "the page 10 was not read"),
        ([0, 5, 10, 20], "the page 5 does not follow from the first page"),
    ],
)
def test_offsets(offsets, expected):
    source = (
        "every_page(pages[*].at, [(p.at or 0) + 10 if (p.at or 0) + 10 < p.total else null for p in pages], first=0)"
    )
    assert fault(source, [{"at": at, "total": 25} for at in offsets]) == expected
