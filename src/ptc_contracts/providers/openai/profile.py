"""What the Responses API can do, as data."""

from __future__ import annotations

import re

from msgspec import Struct

from ...schema.strict import Dialect
from ..base import Profile
from ..request_fields import RESERVED


class KindSupport(Struct, frozen=True):
    """What the API offers for one kind of tool."""

    options: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    """Exactly one of these options must be given."""
    in_namespace: bool = False
    deferrable: bool = False
    in_program: bool = True
    include: str | None = None
    """What a request must ask for, to be shown a call's result."""


SUPPORT: dict[str, KindSupport] = {
    "function": KindSupport(in_namespace=True, deferrable=True),
    "custom": KindSupport(("format",), in_namespace=True, deferrable=True),
    "mcp": KindSupport(
        (
            *("server_label", "server_url", "connector_id", "tunnel_id", "server_description"),
            *("allowed_tools", "authorization", "headers", "require_approval"),
        ),
        needs=("server_url", "connector_id", "tunnel_id"),
        deferrable=True,
    ),
    "shell": KindSupport(("environment",)),
    "apply_patch": KindSupport(),
    "code_interpreter": KindSupport(("container",), include="code_interpreter_call.outputs"),
    "web_search": KindSupport(
        (
            *("external_web_access", "filters", "image_settings", "search_content_types"),
            *("search_context_size", "user_location"),
        ),
        in_program=False,
        include="web_search_call.action.sources",
    ),
    "file_search": KindSupport(
        ("vector_store_ids", "filters", "max_num_results", "ranking_options"),
        needs=("vector_store_ids",),
        in_program=False,
        include="file_search_call.results",
    ),
}
RESERVED_NAMESPACES = ("web", "browser", "python", "computer", "file_search", "image_gen", "multi_tool_use")
RESERVED_FUNCTIONS = ("python",)
ENVIRONMENTS = ("local", "container_auto", "container_reference")

_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
DIALECT = Dialect(
    keywords={
        "string": ("pattern", "format"),
        "integer": _BOUNDS,
        "number": _BOUNDS,
        "array": ("minItems", "maxItems"),
    },
    formats=frozenset({"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}),
    most_properties=5_000,
    most_enum_values=1_000,
    most_characters=120_000,
    most_levels=10,
    large_enum=(250, 15_000),
    refused_characters=re.compile(r'["\\\x00-\x1f]'),
)
PROFILE = Profile(
    kinds=SUPPORT.keys(),
    runtimes=("hosted", "local"),
    dialect=DIALECT,
    reserved_fields=RESERVED,
    reserved_functions=RESERVED_FUNCTIONS,
)
