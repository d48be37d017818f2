"""Turning telemetry on and off."""

from __future__ import annotations

from functools import partial

from opentelemetry import metrics, trace

from ... import __version__
from ...runner.following import subscribers
from .meters import Meters
from .spans import Spans

_SCOPE = "ptc_contracts"


def instrument(
    *,
    tracer_provider: trace.TracerProvider | None = None,
    meter_provider: metrics.MeterProvider | None = None,
    content: bool = False,
) -> None:
    """Report each run that starts or resumes from now on. The providers default to the global ones.

    With `content`, spans also hold arguments, results, programs, answers and messages that may quote them.
    """
    uninstrument()
    tracer = trace.get_tracer(_SCOPE, __version__, tracer_provider)
    meters = Meters(metrics.get_meter(_SCOPE, __version__, meter_provider))
    subscribers.append(partial(Spans, tracer, meters, content))


def uninstrument() -> None:
    """A run that is under way is still reported to its end."""
    subscribers[:] = [each for each in subscribers if getattr(each, "func", None) is not Spans]
