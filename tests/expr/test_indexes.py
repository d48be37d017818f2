"""Rules that are evaluated again and again while a list of calls changes."""

import random
import weakref

import pytest

from ptc_contracts.expr.indexes import indexer
from ptc_contracts.expr.rows import rows_used

from support import compiled

RULES = [
    "any(c.args.id == args.id and c.result.n > 0 for c in calls.t)",
    "any(c.result.n == args.n for c in calls.t)",
    "any(6 // c.result.n == args.n for c in calls.t)",
    "any(round(c.result.n / 2) == args.n for c in calls.t)",
    "any(tag == args.id for c in calls.t for tag in c.result.tags)",
    "args.id in calls.t[*].args.id",
    "(args.id, args.n) in [(c.args.id, c.result.n) for c in calls.t]",
]


def allow(source):
    found = compiled(f"""
        ptc: 1
        name: growing
        tools:
          t: {{effect: read, args: {{id: string}}, returns: {{n: integer, tags: list<string>}}}}
          w: {{effect: write, args: {{id: string, n: integer}}}}
        stages:
          s:
            mode: direct
            goal: Go.
            tools: {{t: null, w: {{allow: "{source}"}}}}
    """)
    return found.contract.stages["s"].uses["w"].allow


@pytest.mark.parametrize("source", RULES)
def test_a_rule_gives_the_same_in_a_scope_that_has_seen_earlier_lists_as_in_a_new_one(source):
    rule, chance, rows, kept, verdicts = allow(source), random.Random(1), [], {}, set()
    used = rows_used(rule, "calls.t")

    def some_id():
        return str(chance.randrange(60))

    for _ in range(150):
        rows = [*rows, {"args": {"id": some_id()}, "result": {"n": chance.randrange(40), "tags": [some_id()]}}]
        if chance.random() < 0.3:
            del rows[chance.randrange(len(rows))]
        new = {"calls.t": rows, "args": {"id": some_id(), "n": chance.randrange(40)}}
        kept |= new
        assert (rule.objection(kept), used(kept)) == (rule.objection(new), used(new))
        verdicts.add(rule.objection(new) is None)
    assert verdicts == {True, False}


def test_each_item_of_a_growing_list_is_indexed_once():
    seen = []
    index = indexer(lambda _, items: seen.extend(items), varies=False, extend=lambda _, __, added: seen.extend(added))
    scope, items = {}, [object() for _ in range(20)]
    for length in range(1, 21):
        index(scope, items[:length])
    assert seen == items


def test_the_index_of_a_list_that_has_been_replaced_is_not_kept():
    index, scope = indexer(lambda _, items: set(items), varies=False), {}
    first = weakref.ref(index(scope, ["a"]))
    assert index(scope, ["b"]) == {"b"}
    assert first() is None
