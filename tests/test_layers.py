import ast
import subprocess
import sys

from support import EXAMPLES, ROOT

PACKAGE = ROOT / "src" / "ptc_contracts"
LAYERS = [
    "errors util",
    "schema expr",
    "plan events result",
    "compiler guard providers",
    "loop",
    "journal sandbox",
    "contract runner",
    "watch",
    "harness lsp testing pin review evaluation importers integrations",
    "cli __main__ __init__",
]
WITH_EFFECTS = ("util/threads.py", "util/workers.py", "/transports/")
"""The parts of the lower five layers that may use a clock, a thread or the network."""
LAYER = {name: number for number, names in enumerate(LAYERS) for name in names.split()}
EFFECTS = {"asyncio", "threading", "socket", "time", "random", "secrets", "subprocess", "sqlite3", "openai", "httpx2"}


def imports(file):
    """What a module imports when it runs: its own package's top-level names, and others' with a leading `!`."""
    parts = file.relative_to(PACKAGE).parts
    waiting = [ast.parse(file.read_text(encoding="utf-8"))]
    for node in waiting:
        if not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            waiting += ast.iter_child_nodes(node)
        if isinstance(node, ast.Import):
            yield from (f"!{alias.name.partition('.')[0]}" for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            yield f"!{node.module.partition('.')[0]}"
        elif isinstance(node, ast.ImportFrom) and node.level == len(parts):
            yield from [node.module.partition(".")[0]] if node.module else (alias.name for alias in node.names)


def test_no_layer_imports_a_higher_one_and_the_lower_five_have_no_effects():
    for file in PACKAGE.rglob("*.py"):
        layer = LAYER[file.relative_to(PACKAGE).parts[0].removesuffix(".py")]
        for name in imports(file):
            assert LAYER.get(name, 0) <= layer, f"{file} imports {name}"
            may_act = layer > 4 or any(part in file.as_posix() for part in WITH_EFFECTS)
            assert may_act or name.removeprefix("!") not in EFFECTS, f"{file} imports {name}"


def loaded_by(folder, *words):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ptc_contracts", *words],
        cwd=folder,
        capture_output=True,
        text=True,
        check=True,
    )
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}


def test_commands_import_only_what_they_need(tmp_path):
    assert loaded_by(tmp_path, "--help").isdisjoint({"yaml", "lark", "msgspec", "jinja2", "jsonschema_rs", "openai"})
    compiling = loaded_by(tmp_path, "compile", EXAMPLES / "refunds/stage.yaml")
    assert "lark" in compiling
    assert compiling.isdisjoint({"openai", "jsonschema", "asyncio"})
