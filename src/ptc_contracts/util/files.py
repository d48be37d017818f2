"""Reading the files that users name."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from ..errors import InputError
from . import jsondata, limits


def read_text(path: Path, limit: int = limits.DATA_BYTES) -> str:
    """The text of a UTF-8, UTF-16 or UTF-32 file, with `\\n` for every line ending."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except IsADirectoryError:
        raise InputError(f"cannot read {path}: it is a folder; name a file in it") from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    if len(data) > limit:
        raise InputError(f"{path} is larger than the limit of {limit // 2**20} MiB; split it")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this is not {error.encoding.upper()} text; save the file as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: Path) -> Any:
    """The one JSON value in a file."""
    return json_value(read_text(path), path)


def json_value(text: str, origin: Path | str) -> Any:
    """The one JSON value in a text. An error names the text's `origin`."""
    values = _json_values(text, origin)
    if len(values) != 1:
        raise InputError(f"{origin} holds {len(values)} JSON values; it must hold exactly one")
    return values[0]


def read_json_values(path: Path) -> list[Any]:
    """The JSON values in a file: one for a JSON file, one a line for JSON Lines."""
    return _json_values(read_text(path), path)


def _json_values(text: str, origin: Path | str) -> list[Any]:
    decoder = json.JSONDecoder(object_pairs_hook=_without_duplicates)
    values = []
    position = 0
    while (position := json.decoder.WHITESPACE.match(text, position).end()) < len(text):  # type: ignore[attr-defined]
        try:
            value, position = decoder.raw_decode(text, position)
            values.append(jsondata.plain(value))
        except json.JSONDecodeError as error:
            raise InputError(
                f"{origin}:{error.lineno}:{error.colno}: not valid JSON ({error.msg.removesuffix(' at')}); "
                "JSON needs straight double quotes and allows no comments, trailing commas or Markdown fences"
            ) from None
        except RecursionError:
            raise InputError(f"{origin}: {jsondata.TOO_DEEP}") from None
        except ValueError as error:
            raise InputError(f"{origin}: {str(error).partition('; use sys.')[0]}") from None
    return values


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        seen = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(f"the key {jsondata.show(key)} is given twice in one object; remove one")
            seen.add(key)
    return mapping


def private(path: str | Path, flags: int) -> int:
    """An `opener` for a file that holds a run's data: only its owner may read it."""
    return os.open(path, flags, 0o600)
