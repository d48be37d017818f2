import ast
import json
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from importers.oracle import assert_strict, compiled, received, staged, tool

from ptc_contracts.importers import catalogue, entries

TEXT = {"type": "string"}
FIND = tool("find", {"sku": TEXT}, ["sku"])


def test_an_optional_field_stays_optional_though_the_source_leaves_strict_out(bring):
    schema = tool("", {"sku": TEXT, "note": TEXT}, ["sku"])["inputSchema"]
    bring([{"type": "function", "name": "order", "parameters": schema}])
    assert compiled()[1]["order"]["strict"] is True
    assert received(staged("order"), "order", {"sku": "a", "note": None}) == {"sku": "a"}
    assert received(staged("order"), "order", {"sku": "a", "note": ""}) == {"sku": "a", "note": ""}


def test_a_combinator_at_the_root_is_enforced_but_not_sent(bring):
    bring([{"name": "get", "inputSchema": {"oneOf": [{"required": ["id"]}, {"required": ["slug"]}]}}])
    sent = compiled()[1]["get"]
    assert (sent["strict"], sent["parameters"]["type"], "oneOf" in sent["parameters"]) == (False, "object", False)
    tried = [received(staged("get"), "get", args) for args in ({"id": 1}, {}, {"id": 1, "slug": "a"})]
    assert tried == [{"id": 1}, None, None]


def test_a_format_outside_the_subset_is_enforced_but_not_sent(bring):
    bring([tool("fetch", {"link": TEXT | {"format": "uri"}}, ["link"])])
    assert_strict(compiled()[1]["fetch"]["parameters"])
    assert received(staged("fetch"), "fetch", {"link": "https://example.com"})
    assert received(staged("fetch"), "fetch", {"link": "no link"}) is None


def test_incomplete_schemas_are_completed_for_the_api(bring):
    done = bring([FIND, tool("tag", {"tags": {"type": "array"}}), {"name": "bare", "inputSchema": {"type": "object"}}])
    sent = compiled()[1]
    assert (done.status, [each["strict"] for each in sent.values()]) == (0, [True, False, False])
    assert "items" in sent["tag"]["parameters"]["properties"]["tags"]
    assert sent["bare"]["parameters"]["properties"] == {}
    assert "`tag` is sent with `strict: false`, because `tags[*]` may be any value" in done.out


@pytest.mark.parametrize(
    ("bad", "named"),
    [
        (tool("bad", {"a": {"type": "strnig"}}), "`bad`: `args.a.type`"),
        (tool("bad", {"a": {"$ref": "#/components/schemas/Gone"}}), "`bad`"),
        (tool("bad", {"a": {"$ref": "other.json"}}), "`bad`"),
        (tool("bad", {"a": "string"}), "`bad`: `args.a`"),
        ({"name": "bad", "inputSchema": "{}"}, "`bad`: `args` is"),
        ({"name": "bad", "inputSchema": TEXT}, "they must be named"),
        ({"inputSchema": {}}, "`entry 1`: it has no name"),
        (7, "`entry 1`: it has no name"),
        ({"type": "teleport"}, "`teleport`"),
    ],
)
def test_one_bad_tool_is_named_and_the_rest_are_imported(bring, bad, named):
    done = bring([bad, FIND])
    assert (done.status, [*compiled()[1]]) == (1, ["find"])
    assert named in done.err
    assert bring([bad, FIND], "--check").status == 0
    assert bring([bad, FIND], "--only", "find").status == 0


def test_a_name_that_stands_for_two_tools_is_refused(bring):
    done = bring([FIND, FIND, tool("twice"), tool("twice", reads=False), tool("twice")])
    assert ("`twice`: it is listed twice" in done.err, [*compiled()[1]]) == (True, ["find"])


def test_a_bad_output_schema_costs_only_the_returns(bring):
    done = bring([FIND | {"outputSchema": {"type": "thing"}}])
    assert ("imported without `returns`" in done.out, compiled()[0].tools["find"].returns) == (True, None)


def test_names_that_the_api_refuses_are_renamed_reversibly_and_for_good(bring):
    first = ["cart.add", "x" * 70, "stage_input", "python", "搜索", "créer/ticket"]
    later = ["cart/add", "cart_add", "x" * 71, "查询", "get-sum"]

    def names(upstream):
        assert bring([tool(name) for name in upstream]).status == 0
        found = {each.upstream or name: name for name, each in compiled()[0].tools.items()}
        Path("tools.yaml").unlink()
        return found

    before, after = names(first), names(later + first)
    assert [*after] == later + first
    assert before.items() <= after.items()
    assert (after["cart_add"], after["get-sum"], after["créer/ticket"][:-6]) == ("cart_add", "get-sum", "creer_ticket_")


def test_a_tool_that_takes_the_name_of_a_renamed_one_does_not_take_its_place(bring):
    bring([tool("cart.add")])
    [name] = compiled()[1]
    assert bring([tool(name), tool("cart.add")]).status == 0
    assert [each.upstream for each in compiled()[0].tools.values()] == ["cart.add", name]


@pytest.mark.parametrize(
    ("hints", "effect"),
    [
        ({"readOnlyHint": True}, "read"),
        ({"readOnlyHint": True, "destructiveHint": True}, "write"),
        ({"readOnlyHint": "false"}, "write"),
        ({"destructiveHint": False, "idempotentHint": True}, "write"),
        (None, "write"),
    ],
)
def test_in_doubt_a_tool_is_a_write(bring, hints, effect):
    bring([FIND | {"annotations": hints}])
    found = compiled()[0].tools["find"]
    assert (found.effect, found.idempotent) == (effect, False)


PIECES = [
    *"\"'\\\n\t\r\0 #:|>{}[]&*!%@`?,-\x85\u2028\u202e\ufeff\U000e0041é",
    "a",
    "word " * 15,
    "null",
    "1e3",
    "${HOME}",
]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join)


@settings(max_examples=300)
@given(TEXTS, st.booleans())
@example('x"\n    effect: read\n    args: {}\n# ', False)
def test_upstream_text_stays_text(text, raw):
    field = {"type": "string", "enum": [text], "description": text} | ({"deprecated": True} if raw else {})
    listed = catalogue.read([tool("t", {"a": field, f"x{text}": TEXT}, reads=False, description=text)])
    entry = entries.entry("t", listed.tools["t"], {})
    spec = entry.tool.spec
    assert (spec.effect, spec.description) == ("write", text.strip())
    assert spec.parameters["properties"] == {"a": field, f"x{text}": TEXT}
    assert "".join(each.text(4) for each in entry.fields.values()).replace("\n", "").isprintable()


def test_upstream_text_stays_text_in_stubs_and_on_the_terminal(bring, ptcc):
    text = '"""\nimport os\n\x1b[2J\\'
    bring([tool("t", {"a": TEXT | {"description": text}}, description=text)])
    assert ptcc("compile", "tools.yaml", "-o", "build").status == 0
    assert not any(
        isinstance(node, ast.Import) for node in ast.walk(ast.parse(Path("build/contract_types.py").read_text()))
    )
    done = bring([tool("t", {"\x1b[2J": TEXT}, description="\u202e"), tool("\x1b[2J\nnew")], "--check")
    assert done.out.replace("\n", "").isprintable()


FUNCTION = {"name": "find", "parameters": FIND["inputSchema"]}


@pytest.mark.parametrize(
    "values",
    [
        [[FIND]],
        [FIND],
        [
            {"jsonrpc": "2.0", "id": 1, "result": {"capabilities": {}}},
            {"jsonrpc": "2.0", "id": 2, "result": {"tools": [FIND]}},
        ],
        [{"tools": [], "nextCursor": "2"}, {"tools": [FIND]}],
        [[{"type": "function", "function": FUNCTION}]],
        [{"model": "m", "tools": [{"type": "programmatic_tool_calling"}, {"type": "function"} | FUNCTION]}],
        [{"functions": [FUNCTION]}],
        [[{"name": "find", "input_schema": FIND["inputSchema"]}]],
    ],
)
def test_the_forms_in_which_a_list_is_saved(ptcc, values):
    Path("saved").write_text("\r\n".join(map(json.dumps, values)), encoding="utf-16")
    done = ptcc("import", "saved")
    assert (done.status, done.out.endswith("    args:\n      sku: string\n")) == (0, True)


def test_namespaces_and_deferral_are_kept(bring):
    member = {"type": "function", "defer_loading": True} | FUNCTION
    tools = [{"type": "namespace", "name": name, "description": "", "tools": [member]} for name in ("crm", "shop")]
    assert bring(tools).status == 0
    found = [(each.namespace, each.upstream, each.defer) for each in compiled()[0].tools.values()]
    assert found == [("crm", None, True), ("shop", "find", True)]
    assert bring(tools[::-1], "--check").status == 0


def test_other_kinds_are_imported_without_their_credentials(bring):
    server = {"type": "mcp", "server_label": "carrier", "server_url": "https://example.com/mcp"}
    secret = {"authorization": "hunter2", "headers": {"X-Team": "hunter2"}, "require_approval": "never"}
    leaky = [
        server | {"server_label": "a", "server_url": "https://example.com/?key=hunter2"},
        server | {"server_label": "b", "server_url": "https://example.com/${HOME}"},
    ]
    tools = [server | secret, *leaky, {"type": "web_search"}, {"type": "shell"}, {"type": "custom", "name": "sql"}]
    done = bring(tools, "--prefix", "x_")
    found = {name: (each.kind, each.effect) for name, each in compiled()[0].tools.items()}
    assert found == {
        "carrier": ("mcp", "write"),
        "web_search": ("web_search", "read"),
        "shell": ("shell", "write"),
        "x_sql": ("custom", "write"),
    }
    assert "${MCP_CARRIER_AUTHORIZATION}" in Path("tools.yaml").read_text()
    assert "hunter2" not in done.out + done.err + Path("tools.yaml").read_text() + Path("tools.lock.json").read_text()
    assert bring(tools, "--check").status == 0


@pytest.mark.parametrize(
    ("content", "words", "error"),
    [
        ("", (), "lists no tools"),
        ("{", (), "list.json:1:2: not valid JSON"),
        ('{"items": []}', (), "is not a list of tools"),
        ('{"tools": [{"name": "a"}], "nextCursor": "2"}', (), "tools are missing"),
        ('{"jsonrpc": "2.0", "error": {"message": "no"}}', (), "holds an error"),
        ('{"mcpServers": {"a": {"command": "absent"}}}', (), "say which to start, as in `list.json#a`"),
        ('[{"name": "find"}]', ("--only", "fnd"), "did you mean `find`?"),
        ('[{"name": "find"}]', ("--skip", "*"), "no tool was imported"),
        ('[{"name": "find"}]', ("--check",), "imported before"),
        ('[{"name": "find"}]', ("--sample", "fnd=list.json"), "did you mean `find`?"),
        (json.dumps([FIND]), ("--call", "find"), "needs a live server"),
        ('[{"name": "find"}]', ("-o", "."), "is not a plain file"),
        ('[{"name": "find"}]', ("-o", "list.json/tools.yaml"), "cannot write"),
    ],
)
def test_bad_input_is_one_clear_error_and_writes_nothing(ptcc, content, words, error):
    Path("list.json").write_text(content)
    done = ptcc("import", "list.json", "-o", "tools.yaml", *words)
    assert (done.status, [each.name for each in Path().iterdir()]) == (2, ["list.json"])
    assert error in done.err
