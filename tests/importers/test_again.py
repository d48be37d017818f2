"""Importing into a file that exists, and `--check`."""

import json
import shutil
from pathlib import Path

import pytest
from importers.oracle import compiled, tool

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
FILE, LOCK = Path("tools.yaml"), Path("tools.lock.json")


def closed(**fields):
    return {"type": "object", "properties": fields, "required": [*fields], "additionalProperties": False}


STOCK = tool("stock", {"sku": TEXT}, ["sku"], description="Count.", outputSchema=closed(units=NUMBER))
STOCK_2 = tool(
    "stock", {"sku": TEXT, "site": TEXT}, ["sku", "site"], description="Count.", outputSchema=closed(qty=NUMBER)
)
PING = tool("ping", description="Ping.")


def edit(old, new):
    assert old in FILE.read_text()
    FILE.write_text(FILE.read_text().replace(old, new, 1))


def test_drift_is_a_readable_diff_and_check_writes_nothing(bring):
    bring([STOCK, PING])
    before = FILE.read_text(), LOCK.read_text()
    done = bring([STOCK_2, tool("wipe", reads=False)], "--check")
    assert (done.status, (FILE.read_text(), LOCK.read_text())) == (1, before)
    assert done.out.splitlines() == [
        "~ stock",
        "    + args.site: required field added (string)",
        "    - returns.units: field removed (number)",
        "    + returns.qty: required field added (number)",
        "+ wipe: a new write",
        "- ping: no longer listed",
        "tools.yaml: 1 new, 1 gone, 1 changed; import again to update it",
    ]
    assert bring([STOCK_2, tool("wipe", reads=False)]).status == 0
    assert bring([STOCK_2, tool("wipe", reads=False)], "--check").out == "tools.yaml is up to date\n"
    assert [*compiled()[1]] == ["stock", "wipe"]


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        (TEXT, NUMBER, '~ args.a: type changed (type: "string" → type: "number")'),
        ({"enum": ["x", "y"]}, {"enum": ["y", "z"]}, '- args.a: choices removed ("x")'),
        (NUMBER | {"maximum": 5}, NUMBER | {"maximum": 9}, "~ args.a: constraint loosened (maximum: 5 → maximum: 9)"),
        (TEXT, TEXT | {"description": "Also mail it."}, '+ args.a: text added (description: "Also mail it.")'),
        ({"items": closed(b=TEXT)}, {"items": closed(b=TEXT) | {"required": []}}, "~ args.a[*].b: now optional"),
        (*({"anyOf": [closed(b=each), {"type": "null"}]} for each in (TEXT, NUMBER)), "~ args.a.b: type changed"),
        ({"const": 1}, {"const": True}, "+ args.a: choices added (true)"),
        (closed(b=TEXT), closed(b=TEXT) | {"additionalProperties": True}, "~ args.a.*: now allowed"),
    ],
)
def test_each_kind_of_change_is_seen(bring, old, new, line):
    bring([tool("t", {"a": old})])
    assert f"\n    {line}" in bring([tool("t", {"a": new})], "--check").out


def test_order_titles_and_references_are_no_drift(bring):
    bring([tool("t", {"a": {"enum": ["x", "y"]}, "b": closed(c=TEXT)}, "ab"), PING])
    again = tool("t", {"b": {"$ref": "#/$defs/B"}, "a": {"enum": ["y", "x"], "title": "A"}}, "ba")
    again["inputSchema"]["$defs"] = {"B": closed(c=TEXT)}
    assert bring([PING, again], "--check").status == 0


def test_edits_are_no_drift_and_outlive_an_import(bring):
    bring([STOCK, PING, tool("unwanted")])
    edit(
        "  stock:\n    description: Count.\n",
        "  # Ours.\n  count:\n    upstream: stock\n    description: Mine.  # Clearer.\n",
    )
    edit("    args:", "    timeout: 5s\n    bind: {sku: '\"a\"'}\n    args:")
    edit("Ping.\n    effect: read", "Ping.\n    effect: write\n    returns: {up: boolean}")
    edit("  unwanted:\n    effect: read\n", "  own: {effect: read}\n# The end.\n")
    edited = FILE.read_text()
    assert bring([STOCK, PING, tool("unwanted", {"a": TEXT})], "--check").status == 0
    assert bring([STOCK_2, PING, tool("unwanted")]).status == 0
    assert FILE.read_text() == edited.replace("units", "qty").replace(
        "sku: string\n", "sku: string\n      site: string\n"
    )
    bring([STOCK_2, PING, tool("unwanted")], "--only", "unwanted")
    assert [*compiled()[1]] == ["count", "ping", "own", "unwanted"]


@pytest.mark.parametrize("mine", ["sku: string(1..9)", "sku: string  # From the label."])
@pytest.mark.parametrize("side", ["mine", "upstream"])
def test_a_key_that_both_changed_is_kept_until_the_user_decides(bring, mine, side):
    bring([STOCK])
    edit("sku: string", mine)
    for _ in range(2):
        done = bring([STOCK_2])
        assert (done.status, mine in FILE.read_text(), "qty" in FILE.read_text()) == (1, True, True)
        assert "! conflict, left as it is: you have edited `args`" in done.out
    assert bring([STOCK_2], "--prefer", side).status == 0
    assert (mine in FILE.read_text(), "site" in FILE.read_text()) == (side == "mine", side == "upstream")
    assert bring([STOCK_2], "--check").status == 0


def test_making_the_same_change_by_hand_settles_a_conflict(bring):
    bring([STOCK])
    edit("sku: string", "site: string\n      sku: string")
    assert (bring([STOCK_2]).status, bring([STOCK_2], "--check").status) == (0, 0)


def test_upstream_can_make_a_read_a_write_but_not_the_reverse(bring):
    bring([tool("t")])
    assert "~ effect: read → write" in bring([tool("t", reads=False)]).out
    assert (bring([tool("t")]).status, compiled()[0].tools["t"].effect) == (1, "write")
    assert (bring([tool("t")], "--prefer", "upstream").status, compiled()[0].tools["t"].effect) == (0, "read")


def test_an_edited_tool_that_is_gone_upstream_is_kept(bring):
    bring([STOCK, PING])
    edit("Ping.\n", "Ping.\n    timeout: 1s\n")
    assert (bring([STOCK]).status, bring([STOCK], "--check").status, len(compiled()[1])) == (1, 1, 2)
    assert (bring([STOCK], "--prefer", "mine").status, bring([STOCK], "--check").status, len(compiled()[1])) == (
        0,
        0,
        2,
    )


def test_another_source_does_not_wipe_the_file(bring):
    bring([STOCK])
    before = FILE.read_text()
    done = bring([PING])
    assert (done.status, FILE.read_text()) == (2, before)
    assert "a file of its own" in done.err
    assert (bring([PING], "--check").status, bring([PING], "--prefer", "upstream").status) == (1, 0)
    assert [*compiled()[1]] == ["ping"]


def test_a_tool_that_turns_bad_upstream_is_kept(bring):
    bring([STOCK, PING])
    before, bad = FILE.read_text(), tool("stock", {"sku": {"type": 5}})
    assert (bring([bad, PING]).status, bring([bad, PING], "--check").status, FILE.read_text()) == (1, 1, before)


def test_without_a_lock_every_difference_may_be_an_edit(bring):
    bring([STOCK, PING])
    edit("Ping.\n", "Ping.\n    returns: string\n")
    LOCK.unlink()
    before = FILE.read_text()
    assert bring([STOCK, PING], "--check").status == 0
    assert "- returns.units" in bring([STOCK_2, PING], "--check").out
    assert (bring([STOCK_2, PING]).status, bring([STOCK_2, PING]).status, FILE.read_text()) == (1, 1, before)
    bring([STOCK_2, PING], "--prefer", "upstream")
    assert ("qty" in FILE.read_text(), "returns: string" in FILE.read_text()) == (True, True)


def test_named_types_follow_their_tool_unless_something_else_uses_them(bring):
    def version(**fields):
        return [tool("t", {"rows": {"type": "array", "items": closed(**fields)}}), PING]

    bring(version(a=TEXT))
    bring(version(b=TEXT))
    assert FILE.read_text().endswith("types:\n  TRowsItem:\n    b: string\n")
    edit("Ping.\n", "Ping.\n    returns: TRowsItem\n")
    bring(version(c=TEXT))
    assert FILE.read_text().endswith("  TRowsItem:\n    b: string\n  TRowsItem2:\n    c: string\n")
    bring([PING])
    assert FILE.read_text().endswith("types:\n  TRowsItem:\n    b: string\n")


def test_choices_are_remembered(bring):
    tools = [tool("get_a"), tool("get_b"), PING]
    bring(tools, "--only", "get_*", "--skip", "get_b", "--prefix", "x_")
    assert bring([*tools, tool("other")], "--check").status == 0
    bring([*tools, tool("get_c")])
    assert {name: each.upstream for name, each in compiled()[0].tools.items()} == {
        "x_get_a": "get_a",
        "x_get_c": "get_c",
    }


def test_a_file_with_other_indentation_and_line_ends_is_updated(bring):
    bring([STOCK])
    rows = [" " * (len(row) - len(row.lstrip())) + row for row in FILE.read_text().splitlines()]
    FILE.write_bytes("\r\n".join(["\ufeff---", *rows, "..."]).encode())
    assert bring([STOCK_2, PING]).status == 0
    assert ([*compiled()[1]], [*compiled()[0].tools["stock"].returns["properties"]]) == (["stock", "ping"], ["qty"])


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("tools:\n  stock:\n    efect: read\n", "did you mean `effect`?"),
        ("tools:\n  stock: {effect: read}\n", "tools.yaml:2: this must change"),
        ("tools:\n  stock:\n    effect: read\n    args: &a {x: string}\ninput: *a\n", "the import would break it"),
    ],
)
def test_a_file_that_cannot_be_updated_safely_is_left_alone(bring, text, error):
    FILE.write_text(text)
    done = bring([STOCK], "--prefer", "upstream")
    assert (done.status > 0, FILE.read_text(), LOCK.exists()) == (True, text, False)
    assert error in done.err


def test_a_strangers_file_under_the_locks_name_is_left_alone(bring):
    LOCK.write_text('{"mine": 1}')
    assert (bring([PING]).status, LOCK.read_text(), FILE.exists()) == (2, '{"mine": 1}', False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_line_endings_and_the_encoding_are_kept(bring, encoding):
    bring([STOCK])
    for file in (FILE, LOCK):
        file.write_text(file.read_text(), encoding, newline="\r\n")
    start = FILE.read_bytes()[:4]
    assert (bring([STOCK_2, PING]).status, FILE.read_bytes()[:4]) == (0, start)
    for file in (FILE, LOCK):
        text = file.read_bytes().decode(encoding)
        assert ("ping" in text, text.count("\n")) == (True, text.count("\r\n"))


def test_the_comments_around_a_removed_tool_stay(bring):
    bring([STOCK, PING, tool("last")])
    edit("  ping:\n", "  # Before.\n  ping:\n")
    edit("  last:\n", "  # After.\n  last:\n")
    assert bring([STOCK, tool("last")]).status == 0
    assert FILE.read_text().endswith("  # Before.\n\n  # After.\n  last:\n    effect: read\n")


def test_the_files_of_release_0_1_open_and_are_updated(ptcc, bring):
    released = Path(__file__).with_name("released")
    shutil.copytree(released, ".", dirs_exist_ok=True)
    assert ptcc("import", "list.json", "-o", FILE).out == "tools.yaml is unchanged\n"
    assert (FILE.read_text(), LOCK.read_text()) == ((released / FILE).read_text(), (released / LOCK).read_text())
    edit("Count.", "Mine.")
    before, tools = FILE.read_text(), Path("list.json").read_text().replace('"sku"', '"code"')
    assert bring(json.loads(tools)["tools"]).status == 0
    assert FILE.read_text() == before.replace("sku", "code")
