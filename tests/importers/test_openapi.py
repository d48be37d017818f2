"""`ptcc import` of OpenAPI descriptions: real ones, and model-written ones with the oddities that real ones have."""

import json
import textwrap
from pathlib import Path

import pytest
import yaml
from importers.oracle import compiled, received, staged

import ptc_contracts as ptc

from support import shared

FILE = Path("tools.yaml")
TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
NO_CONTENT = {"204": {"description": ""}}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def record(*required, **fields):
    return {"type": "object", "properties": fields, "required": list(required)}


def content(schema, media_type="application/json"):
    return {"content": {media_type: {"schema": schema}}}


def parameter(name, place="query", schema=TEXT, **more):
    return {"name": name, "in": place, "schema": schema} | more


def operation(name="op", gives=None, takes=None, parameters=()):
    responses = {"200": content(gives)} if gives else NO_CONTENT
    body = {"requestBody": content(takes) | {"required": True}} if takes else {}
    return {"operationId": name, "parameters": list(parameters), "responses": responses} | body


@pytest.fixture
def describe(ptcc):
    def run(paths, *words, **schemas):
        document = {"openapi": "3.0.3", "paths": paths, "components": {"schemas": schemas}}
        Path("api.json").write_text(json.dumps(document))
        return ptcc("import", "api.json", "-o", FILE, *words)

    return run


def written():
    compiled()
    return yaml.safe_load(FILE.read_text(encoding="utf-8"))


def edit(old, new):
    assert old in FILE.read_text()
    FILE.write_text(FILE.read_text().replace(old, new, 1))


@pytest.mark.parametrize(("name", "tools"), [("petstore.yaml", 18), ("resend.yaml", 103), ("box.json", 288)])
def test_real_descriptions_import_compile_and_fit_their_handlers(ptcc, name, tools):
    source = shared(f"data/openapi/{name}")
    assert ptcc("import", source, "-o", FILE).status == 0
    plan, api = compiled()[0], ptc.OpenApi(source, base_url="http://127.0.0.1")
    assert len(plan.tools) == tools >= 0.9 * len(api.operations.routes)
    for name, tool in plan.tools.items():
        served = api.operations.usable[tool.upstream or name]
        assert (tool.effect == "read") == (served.method in ("GET", "HEAD"))
        assert tool.parameters["properties"].keys() == served.arguments["properties"].keys()
    assert ptcc("import", source, "-o", FILE, "--check").status == 0


def test_each_component_stands_once_and_only_if_it_is_used(describe):
    paths = {
        "/pets": {
            "get": operation("list", {"type": "array", "items": ref("Pet")}),
            "put": operation("put", None, ref("Pet")),
        },
        "/tags": {"get": operation("tag", ref("Tag"))},
    }
    schemas = {"Pet": record("tag", tag=ref("Tag"), parent=ref("Pet")), "Tag": record(id=WHOLE), "Unused": TEXT}
    assert describe(paths, **schemas).status == 0
    assert written()["tools"] == {
        "list": {"effect": "read", "returns": "list<Pet>"},
        "put": {"effect": "write", "args": "Pet", "returns": "null"},
        "tag": {"effect": "read", "returns": "Tag"},
    }
    assert written()["types"] == {"Pet": {"tag": "Tag", "parent?": "Pet"}, "Tag": {"id?": "integer"}}
    FILE.unlink()
    describe(paths, "--only", "tag", "--prefix", "zoo_", **schemas)
    assert ([*written()["tools"]], [*written()["types"]]) == (["zoo_tag"], ["ZooTag"])


def test_names_that_are_missing_repeated_or_odd(describe):
    paths = {
        "/pets/{pet_id}": {"get": operation(None), "delete": operation("twice"), "put": operation("twice")},
        "/mail": {"post": operation("emails/send"), "get": operation(7), "head": operation("x" * 70)},
        "/a-b": {"get": operation("")},
        "/a/b": {"get": operation("")},
    }
    assert describe(paths).status == 0
    tools = written()["tools"]
    assert [*tools][:5] == [
        "get_pets_by_pet_id",
        "twice_delete_pets_by_pet_id",
        "twice_put_pets_by_pet_id",
        "emails_send",
        "7",
    ]
    assert (len(tools), tools["emails_send"]["upstream"]) == (8, "emails/send")


def test_parameters_and_fields_of_one_name_stay_apart(describe):
    clash = [parameter("id"), parameter("Id", "header"), parameter("body"), parameter("page", schema=WHOLE)]
    item = {
        "parameters": [parameter("id", "path"), parameter("page")],
        "put": operation("op", None, record(id=WHOLE), clash),
    }
    describe({"/a/{id}/{undeclared}": item})
    assert written()["tools"]["op"]["args"] == {
        "id": "string",
        "undeclared": "string",
        "page?": "integer",
        "id_query?": "string",
        "id_header?": "string",
        "body?": "string",
        "request_body": {"id?": "integer"},
    }


def test_a_parameters_name_loses_its_signs_unless_they_tell_it_from_another(describe):
    describe({"/a": {"get": operation(parameters=map(parameter, ["page[size]", "$top", "day<", "day>"]))}})
    assert [*written()["tools"]["op"]["args"]] == ["page_size?", "top?", "day<?", "day>?"]


def test_what_says_who_is_calling_is_no_argument(ptcc):
    headers = ["Authorization", "X-Api-Key", "As-User", "X-Tenant", "X-HTTP-Method-Override", "Host", "If-Match"]
    given = [*(parameter(each, "header") for each in headers), parameter("sid", "cookie"), parameter("appid")]
    components = {"securitySchemes": {"key": {"type": "apiKey", "in": "query", "name": "appid"}}}
    paths = {"/a": {"get": operation(parameters=given)}}
    Path("api.json").write_text(json.dumps({"openapi": "3.1.0", "paths": paths, "components": components}))
    ptcc("import", "api.json", "-o", FILE)
    assert written()["tools"]["op"]["args"] == {"if_match?": "string"}


BASE = record("id", id=WHOLE, name=TEXT)


@pytest.mark.parametrize(
    ("schema", "spelt"),
    [
        ({"allOf": [ref("Base"), record("name", age=WHOLE)]}, {"id": "integer", "name": "string", "age?": "integer"}),
        ({"allOf": [ref("Base"), {"description": "One", "nullable": True}]}, 'Base | null "One"'),
        ({"oneOf": [ref("Base"), TEXT, {"type": "null"}]}, "Base | string | null"),
        (
            record(a=TEXT) | {"oneOf": [record("b", b=TEXT), record(b=WHOLE)]},
            {"a?": "string", "b?": "string | integer"},
        ),
        ({"type": "string", "enum": ["a", 1], "x-nullable": True}, "enum<a | 1> | null"),
        ({"anyOf": [{"const": "a"}, {"const": "b"}]}, "enum<a | b>"),
        ({"type": "integer", "enum": [1, 5]}, 'integer(1..5) "(enum: [1, 5])"'),
        (WHOLE | {"minimum": 0, "exclusiveMinimum": True, "exclusiveMaximum": 9.5}, "integer(1..9)"),
        ({"type": "number", "exclusiveMinimum": 0}, 'number(0..) "(exclusiveMinimum: 0)"'),
        (WHOLE | {"format": "int64", "minimum": 9, "maximum": 1}, "integer"),
        ({"type": ["string", "null"], "format": "date-time", "maxLength": 30}, "datetime | null"),
        (TEXT | {"pattern": "^[a-z]+$"}, "string /[a-z]+/"),
        (TEXT | {"pattern": "^(?!x)$"}, "string '(pattern: \"^(?!x)$\")'"),
        ({"additionalProperties": ref("Base")}, "map<Base>"),
        (record(a=TEXT) | {"additionalProperties": WHOLE}, "map<any> '(properties: [\"a\"])'"),
        (WHOLE | {"minimum": "1", "nullable": "true"}, "integer(1..) | null"),
        ({"type": "array"}, "list<any>"),
        ({"type": "Money", "properties": 5, "required": "x"}, "any"),
        ({"$ref": "http://127.0.0.1:9/pet.json"}, "any"),
        ({"allOf": [{"$ref": "other.yaml#/Pet"}, record(a=TEXT)]}, "any"),
        (ref("Gone"), "any"),
        (ref("Base/properties/id"), "BaseId"),
    ],
)
def test_how_a_schema_is_spelt(describe, schema, spelt):
    assert describe({"/a": {"get": operation("op", record("f", f=schema))}}, Base=BASE).status == 0
    assert written()["tools"]["op"]["returns"] == {"f": spelt}


def test_what_is_left_out_is_said(describe):
    done = describe({"/a": {"get": operation("op", record(a={"$ref": "pet.yaml"}, b=WHOLE | {"multipleOf": 5}))}})
    assert '"pet.yaml" is to another document, which is not read' in done.out
    assert "cannot say every `multipleOf`" in done.out


@pytest.mark.parametrize(
    "schemas",
    [
        {"A": ref("A")},
        {"A": {"allOf": [ref("B"), record(a=TEXT)]}, "B": {"allOf": [ref("A"), record(b=TEXT)]}},
        {"A": {"oneOf": [ref("B"), TEXT]}, "B": {"oneOf": [ref("A"), WHOLE]}},
        {"A": record(**{each: {"allOf": [ref("A"), record(x=TEXT)]} for each in "abcdefghijkl"})},
        {"A": ref("T0"), **{f"T{n}": record(a=ref(f"T{(n + 1) % 300}")) for n in range(300)}},
        {"A": ref("T0"), "T40": TEXT, **{f"T{n}": {"allOf": [ref(f"T{n + 1}")] * 2} for n in range(40)}},
    ],
    ids=["itself", "inheritance", "union", "extension", "long", "doubling"],
)
def test_references_in_circles_and_chains_compile(describe, schemas):
    assert describe({"/a": {"put": operation("op", ref("A"), record(a=ref("A")))}}, **schemas).status == 0
    assert [*written()["tools"]] == ["op"]
    assert FILE.stat().st_size < 300_000


def test_a_child_keeps_its_own_fields_whichever_way_the_family_is_described(describe):
    children = {name: {"allOf": [ref("Pet"), record(**{name.lower(): TEXT})]} for name in ("Cat", "Dog")}
    paths = {"/a": {"get": operation("op", record(pet=ref("Pet"), cat=ref("Cat")))}}
    for family in ({"discriminator": {"propertyName": "kind"}}, {"oneOf": [ref("Cat"), ref("Dog")]}):
        describe(paths, Pet=record("kind", kind=TEXT) | family, **children)
        assert {name: [*fields] for name, fields in written()["types"].items()} == {
            "Cat": ["kind", "cat?"],
            "Pet": ["kind", "cat?", "dog?"],
        }


def test_read_only_fields_are_not_sent_and_write_only_ones_not_returned(describe):
    user = record("id", "secret", id=ref("Id"), secret=TEXT | {"writeOnly": True})
    put = operation(
        "op", ref("Team"), record("team", team=ref("Team"), id=ref("Id")), [parameter("id", "path", ref("Id"))]
    )
    describe({"/a/{id}": {"put": put}}, Id=WHOLE | {"readOnly": True}, User=user, Team=record("lead", lead=ref("User")))
    assert (written()["types"]["User"], written()["types"]["UserInput"]) == ({"id": "Id"}, {"secret": "string"})
    args = {"id": 1, "team": {"lead": {"secret": "s"}}}
    assert received(staged("op"), "op", args) == args


@pytest.mark.parametrize(("method", "spelt"), [("post", "string"), ("patch", "string | null")])
def test_null_is_kept_where_it_clears_a_field(describe, method, spelt):
    optional = {"anyOf": [TEXT, {"type": "null"}]}
    describe({"/a": {method: operation("op", None, record(note=optional), [parameter("q", schema=optional)])}})
    assert written()["tools"]["op"]["args"] == {"q?": "string", "note?": spelt}


@pytest.mark.parametrize(
    ("responses", "returns"),
    [
        (NO_CONTENT, "null"),
        ({"200": {"description": "Not said."}, "default": content(TEXT)}, "any"),
        ({"200": content(WHOLE), "204": {}, "404": content(TEXT)}, "integer | null"),
        ({"2XX": content(WHOLE, "application/vnd.a+json; v=2")}, "integer"),
        ({"201": content(BASE, "text/csv")}, "string"),
    ],
)
def test_returns_comes_from_the_success_responses(describe, responses, returns):
    describe({"/a": {"post": operation() | {"responses": responses}}})
    assert written()["tools"]["op"]["returns"] == returns


BINARY = {"type": "string", "format": "binary"}


@pytest.mark.parametrize(
    ("more", "why"),
    [
        ({"requestBody": content(BINARY, "image/png")}, "it uploads `image/png`"),
        ({"requestBody": content(record(f={"items": BINARY}), "multipart/form-data")}, "it uploads a file"),
        ({"responses": {"200": content(BINARY, "*/*")}}, "its result is a file or a stream"),
        ({"responses": {"200": content(TEXT, "text/event-stream")}}, "its result is a file or a stream"),
        ({"parameters": [{"$ref": "common.yaml#/id"}]}, 'the reference "common.yaml#/id" is to another document'),
    ],
)
def test_an_operation_that_cannot_be_a_tool_is_skipped_with_its_reason(describe, more, why):
    paths = {"/a": {"get": operation(), "post": operation("odd") | more}}
    done = describe(paths)
    assert (done.status, [*written()["tools"]], describe(paths, "--check").status) == (0, ["op"], 0)
    assert f"skipped `odd`: {why}" in done.err
    assert describe({"/a": {"get": operation() | {"responses": {"200": content(BINARY)}}}}, "--check").status == 1


@pytest.mark.parametrize("path", ["@127.0.0.1:9/a", "http://127.0.0.1:9/a", "/../admin", "/a/%2e%2E"])
def test_a_path_cannot_leave_the_base_url(describe, path):
    assert "is not a plain path" in describe({"/a": {"get": operation()}, path: {"get": operation("odd")}}).err


def test_swagger_2_in_yaml_with_its_dates_numbers_and_aliases(ptcc):
    text = """
        swagger: 2.0
        paths:
          x-note: for people
          /orders/{id}:
            post:
              operationId: form
              parameters:
                - &id {name: id, in: path, type: integer}
                - {name: on, in: formData, required: true, type: string, enum: [2027-01-31, no, 007, 1]}
              responses:
                200: {schema: {$ref: '#/definitions/Page«订单»'}}
            put:
              operationId: whole
              parameters:
                - {<<: *id, description: Which}
                - {name: order, in: body, schema: {properties: {404: {type: boolean, required: true}}}}
            patch:
              parameters: [{name: scan, in: formData, type: file}]
        definitions:
          Page«订单»: {properties: {day: {type: string, format: date, example: 2027-02-30}}}
    """
    Path("api.yml").write_text(textwrap.dedent(text), "utf-16", newline="\r\n")
    assert "it uploads a file" in ptcc("import", "api.yml", "-o", FILE).err
    tools = written()["tools"]
    assert tools["form"]["args"] == {"id": "integer", "on": "enum<2027-01-31 | no | 007 | 1>"}
    assert (tools["form"]["returns"], tools["whole"]["args"]) == (
        "Page订单",
        {"id": 'integer "Which"', "404": "boolean"},
    )


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("tools: {}", "is not an OpenAPI description"),
        ("openapi: 4.0.0\npaths: {/a: {}}", "has the version"),
        ("openapi: 3.1.0\nwebhooks: {}", "has no `paths`"),
        ("openapi: 3.1.0\npaths:\n\t/a: {}", "api.yaml:3: "),
        ("openapi: 3.1.0\npaths:\n  /a: {}\n  /a: {}", 'api.yaml:4: the key "/a" is given twice'),
        ("a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "the limit"),
    ],
)
def test_a_file_that_is_no_description_is_one_clear_error(ptcc, text, error):
    Path("api.yaml").write_text(text)
    done = ptcc("import", "api.yaml", "-o", FILE)
    assert (done.status, FILE.exists(), error in done.err) == (2, False, True)


# Importing again

PETS = {"/pet": {"get": operation("get", ref("Pet")), "put": operation("put", None, ref("Pet"))}}


def test_a_changed_type_is_reported_once_and_merged_field_by_field(describe):
    describe(PETS, Pet=record(id=WHOLE, name=TEXT, secret=TEXT, age=WHOLE, old=ref("Old")), Old=record(a=TEXT))
    edit("    secret?: string\n", "")
    edit("name?: string", "name?: string(1..9)  # Ours.")
    new = {"Pet": record("id", id=WHOLE, name=TEXT, secret=TEXT, age=TEXT, tag=ref("Tag")), "Tag": record(b=TEXT)}
    assert describe(PETS, "--check", **new).out.splitlines()[:-1] == [
        "~ types.Pet",
        "    - id?: integer",
        "    + id: integer",
        "    ~ age?: integer → string",
        "    + tag?: Tag",
        "    - old?: Old",
    ]
    assert (describe(PETS, **new).status, describe(PETS, "--check", **new).status) == (0, 0)
    assert FILE.read_text().partition("types:\n")[2].splitlines() == [
        "  Pet:",
        "    id: integer",
        "    name?: string(1..9)  # Ours.",
        "    age?: string",
        "    tag?: Tag",
        "  Tag:",
        "    b?: string",
    ]


@pytest.mark.parametrize(("side", "kept"), [("mine", "integer(1..)"), ("upstream", "string")])
@pytest.mark.parametrize("wrap", [lambda schema: record(id=schema), lambda schema: schema], ids=["field", "whole"])
def test_a_type_that_both_changed_is_kept_until_the_user_decides(describe, wrap, side, kept):
    paths = {"/pet": {"get": operation("get", ref("Pet"))}}
    describe(paths, Pet=wrap(WHOLE))
    edit("integer", "integer(1..)")
    assert [describe(paths, Pet=wrap(TEXT)).status for _ in range(2)] == [1, 1]
    assert describe(paths, "--prefer", side, Pet=wrap(TEXT)).status == 0
    assert (FILE.read_text().endswith(f": {kept}\n"), describe(paths, "--check", Pet=wrap(TEXT)).status) == (True, 0)


def test_a_tool_follows_a_renamed_type_and_the_old_one_stays_while_it_is_used(describe):
    describe(PETS, Pet=record(id=WHOLE))
    edit("tools:\n", "tools:\n  own: {effect: read, returns: list<Pet>}\n")
    renamed = json.loads(json.dumps(PETS).replace("Pet", "Animal"))
    assert describe(renamed, Animal=record(id=WHOLE)).status == 0
    assert (written()["tools"]["get"]["returns"], [*written()["types"]]) == ("Animal", ["Pet", "Animal"])
    edit("list<Pet>", "string")
    assert (describe(renamed, Animal=record(id=WHOLE)).status, [*written()["types"]]) == (0, ["Animal"])


def test_a_type_of_the_users_is_not_taken_for_upstreams(describe):
    FILE.write_text("types:\n  Pet: {mine: string}\n")
    assert [describe(PETS, Pet=record(id=WHOLE)).status for _ in range(2)] == [1, 1]
    assert written()["types"] == {"Pet": {"mine": "string"}}


def test_a_type_that_was_moved_to_another_file_is_not_brought_back(describe):
    describe(PETS, Pet=record(id=WHOLE))
    Path("common.yaml").write_text("types:\n  Pet: {id?: integer}\n")
    edit("types:\n  Pet:\n    id?: integer\n", "include: common.yaml\n")
    assert describe(PETS | {"/b": {"get": operation("new", ref("Pet"))}}, Pet=record(id=WHOLE)).status == 0
    assert ([*written()["tools"]], "types" in written()) == (["get", "put", "new"], False)


def test_samples_give_a_type_to_a_result_that_is_not_described(describe):
    paths = {"/a": {"get": operation() | {"responses": {"200": {}}}}}
    Path("sample.json").write_text('{"n": 1}')
    describe(paths)
    assert (describe(paths, "--sample", "op=sample.json").status, describe(paths, "--check").status) == (0, 0)
    assert written()["tools"]["op"]["returns"] == {"n": "number"}
