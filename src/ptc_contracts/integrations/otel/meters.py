"""The metrics. Their attributes come from the contract and never from a run's data, so they take few values."""

from __future__ import annotations

from opentelemetry.metrics import Histogram, Meter

TOKENS = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cached": "cache_read.input_tokens",
    "written": "cache_write.input_tokens",
}
"""From our names to the conventions'."""
_SECONDS = [0.01 * 2**power for power in range(17)]


class Meters:
    def __init__(self, meter: Meter) -> None:
        def timer(name: str, description: str) -> Histogram:
            return meter.create_histogram(name, "s", description, explicit_bucket_boundaries_advisory=_SECONDS)

        self.runs = meter.create_counter("ptc.runs", "{run}", "Runs that ended, stopped or paused")
        self.violations = meter.create_counter("ptc.violations", "{violation}", "Violations, repaired or not")
        self.fallbacks = meter.create_counter("ptc.pin.fallbacks", "{fallback}", "Pins that gave way to the model")
        self.tokens = {
            ours: meter.create_counter(f"gen_ai.client.inference.usage.{theirs}", "{token}")
            for ours, theirs in TOKENS.items()
        }
        self.request_time = timer("gen_ai.client.inference.duration", "Requests to the model")
        self.call_time = timer("gen_ai.execute_tool.duration", "Attempts at a tool call")
        self.stage_time = timer("gen_ai.invoke_agent.duration", "Stages")
