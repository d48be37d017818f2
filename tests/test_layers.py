import ast
import re
import subprocess
import sys
import tomllib
from collections import defaultdict
from functools import cache
from graphlib import TopologicalSorter
from importlib.util import resolve_name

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
VENDORS = {"openai", "anthropic", "agents"}
VENDOR_ADAPTERS = tuple(f"ptc_contracts.providers.{name}." for name in ("openai", "chat", "anthropic"))
KNOW_VENDORS = ("providers/", "testing/simulator/", "testing/server.py", "integrations/agents/")
DISTRIBUTIONS = {"agents": "openai-agents", "opentelemetry": "opentelemetry-api", "yaml": "pyyaml"}
"""The packages that are installed under another name than they are imported by."""
LOADED_BY_NAME = {"mini-racer"}
"""The sandbox's worker loads this package's shared library, and none of its Python."""


@cache
def sources():
    """Each module's syntax tree, by its path in the package."""
    files = sorted(PACKAGE.rglob("*.py"))
    return {file.relative_to(PACKAGE).as_posix(): ast.parse(file.read_text(encoding="utf-8")) for file in files}


@cache
def imports(path):
    """The full dotted name of all that a module imports when it runs, also inside its functions."""
    found, waiting = [], [sources()[path]]
    for node in waiting:
        if not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            waiting += ast.iter_child_nodes(node)
        if isinstance(node, ast.Import):
            found += (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = ".".join(["ptc_contracts", *path.split("/")[:-1]])
            module = resolve_name("." * node.level + (node.module or ""), package)
            found += (f"{module}.{alias.name}" for alias in node.names)
    return found


def part_of(path):
    return path.split("/")[0].removesuffix(".py")


def own_parts(path):
    """The package's top-level modules and folders that a module imports."""
    names = {name.split(".")[1] for name in imports(path) if name.startswith("ptc_contracts.")}
    return names & LAYER.keys()


def libraries(path):
    return {name.partition(".")[0] for name in imports(path)} - {"ptc_contracts"}


def test_no_layer_imports_a_higher_one_and_the_lower_five_have_no_effects():
    for path in sources():
        layer = LAYER[part_of(path)]
        for part in own_parts(path):
            assert LAYER[part] <= layer, f"{path} imports {part}"
        if layer <= 4 and not any(each in path for each in WITH_EFFECTS):
            assert not libraries(path) & EFFECTS, path


def test_the_packages_import_each_other_in_no_cycle():
    needs = defaultdict(set)
    for path in sources():
        needs[part_of(path)] |= own_parts(path) - {part_of(path)}
    needs["contract"].remove("runner")  # `Contract.guard` imports the runner's manual loop when it is called.
    assert set(TopologicalSorter(needs).static_order()) == LAYER.keys()


def test_only_the_providers_their_stand_ins_and_the_agents_adapter_know_a_vendor():
    for path in sources():
        if not path.startswith(KNOW_VENDORS):
            assert not libraries(path) & VENDORS, path
            assert not [name for name in imports(path) if f"{name}.".startswith(VENDOR_ADAPTERS)], path


def test_no_two_classes_share_a_name_but_the_two_documented_calls():
    homes = defaultdict(list)
    for path, tree in sources().items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(path)
    shared = {name: paths for name, paths in homes.items() if len(paths) > 1}
    assert shared == {"Call": ["loop/loop.py", "testing/simulator/script.py"]}


def test_the_project_declares_exactly_what_it_imports():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [each for name, listed in project["optional-dependencies"].items() if name != "dev" for each in listed]
    declared = {normalised(each) for each in project["dependencies"] + extras} - {"ptc-contracts"}
    imported = {name for path in sources() for name in libraries(path)} - sys.stdlib_module_names
    assert {DISTRIBUTIONS.get(name) or normalised(name) for name in imported} | LOADED_BY_NAME == declared


def normalised(requirement):
    return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")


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
