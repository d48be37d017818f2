"""Syrupy snapshots of what the model is given, as plain files that a reviewer can read."""

from __future__ import annotations

import difflib
from collections.abc import Iterable

import pytest
from syrupy.assertion import SnapshotAssertion
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from ..contract import Contract
from ..util import jsondata


class Prompt(SingleFileSnapshotExtension):
    file_extension = "md"
    _write_mode = WriteMode.TEXT


class Tools(Prompt):
    file_extension = "json"


def assert_snapshots(contract: Contract, snapshot: SnapshotAssertion) -> None:
    """Every file is compared before any fails, so that one run shows all that changed."""
    __tracebackhide__ = True
    files: dict[str, tuple[type[Prompt], str]] = {}
    for stage in contract.stages:
        files[f"{contract.name}.{stage}.prompt"] = Prompt, contract.prompt(stage)
        files[f"{contract.name}.{stage}.tools"] = Tools, jsondata.pretty(contract.tools(stage))
    changes = []
    for name, (kind, text) in (files or {f"{contract.name}.tools": (Tools, jsondata.pretty(contract.tools()))}).items():
        if snapshot(name=name, extension_class=kind) != text:
            changes += [f"{name}.{kind.file_extension}:", *_diff(snapshot, text)]
    if changes:
        pytest.fail("\n".join([*changes, "if this is meant, run pytest with --snapshot-update"]), pytrace=False)


def _diff(snapshot: SnapshotAssertion, text: str) -> Iterable[str]:
    """Syrupy's own diff cuts long lines short, and a prompt has many."""
    stored = snapshot.executions[snapshot.num_executions - 1].recalled_data
    if stored is None:
        return ["there is no snapshot yet"]
    return difflib.unified_diff(str(stored).splitlines(), text.splitlines(), "snapshot", "now", n=1, lineterm="")
