"""Production code does not import the test kit."""

import re

from support import ROOT

PACKAGE = ROOT / "src" / "ptc_contracts"


def importers_of(pattern):
    found = (file for file in PACKAGE.rglob("*.py") if re.search(pattern, file.read_text(encoding="utf-8"), re.M))
    return {file.relative_to(PACKAGE).as_posix() for file in found}


def test_only_the_testing_commands_and_a_simulated_evaluation_import_it():
    allowed = {"cli/test.py", "cli/narration.py", "cli/simulate.py", "evaluation/scripted.py"}
    assert importers_of(r"^\s*from \.+testing\b") == allowed
    assert importers_of(r"^from \S*\bscripted import") == set()  # `ptcc eval` imports that only for --simulate.
