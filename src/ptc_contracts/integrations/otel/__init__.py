"""OpenTelemetry spans and metrics for every run of the process, under the GenAI semantic conventions."""

from __future__ import annotations

from ...util.extras import needing

with needing("otel"):
    from .setup import instrument, uninstrument

__all__ = ["instrument", "uninstrument"]
