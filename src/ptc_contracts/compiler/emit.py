"""The compiled files, and keeping a folder in step with them."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from ..errors import InputError
from ..plan.checked import CheckedPlan
from ..plan.model import DEFAULT_PROVIDER
from ..providers import provider_named, provider_of
from ..util import jsondata
from ..util.files import read_json, read_text
from . import stubs

GUARD, STUBS = "guard.json", "contract_types.py"


def files(contract: CheckedPlan, provider: str | None = None) -> dict[str, str]:
    """Each file's text by its relative path. The same contract always gives the same bytes.

    `provider` is for a contract with no stages, since only a stage names its own.
    """
    emitted = {}
    for name, stage in contract.stages.items():
        emitted[f"{name}/tools.json"] = jsondata.pretty(provider_of(stage).tool_definitions(contract, stage))
        emitted[f"{name}/prompt.md"] = stage.spec.prompt
    if not contract.stages:
        emitted["tools.json"] = jsondata.pretty(
            provider_named(provider or DEFAULT_PROVIDER).tool_definitions(contract, None)
        )
    return emitted | {STUBS: stubs.render(contract), GUARD: jsondata.pretty(contract.plan)}


def stale(folder: Path, emitted: dict[str, str]) -> list[str]:
    """The files that are missing, differ, or are left over from an earlier compile."""
    return [name for name, text in emitted.items() if _current(folder / name) != text] + _left_over(folder, emitted)


def write(folder: Path, emitted: dict[str, str]) -> None:
    try:
        for name in _left_over(folder, emitted):
            (folder / name).unlink()
            with suppress(OSError):  # The folder stays if it holds anything else.
                (folder / name).parent.rmdir()
        for name in stale(folder, emitted):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(emitted[name].encode())
    except OSError as error:
        raise InputError(
            f"cannot write {error.filename or folder}: {error.strerror}; choose a folder with -o"
        ) from None


def _current(path: Path) -> str | None:
    try:
        return read_text(path)
    except InputError:
        return None


def _left_over(folder: Path, emitted: dict[str, str]) -> list[str]:
    """Only files that the folder's own `guard.json` accounts for. Anything else there is the user's."""
    try:
        stages = set(read_json(folder / GUARD)["stages"])
    except (InputError, LookupError, TypeError):
        return []
    earlier = [
        f"{each.name}/{file}"
        for each in sorted(folder.iterdir())
        if each.name in stages
        for file in ("tools.json", "prompt.md")
    ]
    return [
        name for name in (earlier if stages else ["tools.json"]) if name not in emitted and (folder / name).is_file()
    ]
