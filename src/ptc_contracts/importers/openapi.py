"""An OpenAPI description as a catalogue."""

from __future__ import annotations

import re

from ..integrations.openapi import operations
from ..util.jsondata import Json
from .catalogue import Catalogue, Definition


def read(document: Json) -> Catalogue:
    found = operations.read(document)
    catalogue = Catalogue(shared=document, refused=found.skipped, skips_quietly=True)
    for name, operation in found.usable.items():
        reference = operation.body and not operation.parameters and operation.body.reference
        catalogue.tools[name] = Definition(
            name=name,
            description=operation.description,
            effect="read" if operation.is_read else "write",
            args={"$ref": reference} if reference else operation.arguments,
            returns=operation.result.schema,
        )
        catalogue.names[name] = re.sub(r"[^\w-]+", "_", re.sub(r"^\W+|\W+$", "", name)) or name
        catalogue.notes[name] = notes = []
        if operation.key_header and not operation.is_read:
            notes.append(f"it takes `{operation.key_header}`; add `idempotent: true` if a repeat with one key is safe")
    if needed := sorted({header for each in found.usable.values() for header in each.host_headers}):
        catalogue.remarks += (f"the header `{each}` is no argument; the host must give it" for each in needed)
    return catalogue
