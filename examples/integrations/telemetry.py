"""The inventory contract, traced. It needs opentelemetry-sdk, and prints each span as it ends."""

from pathlib import Path

from opentelemetry import trace
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

import ptc_contracts as ptc
from ptc_contracts.integrations import otel


def line(span: ReadableSpan) -> str:
    return f"{(span.end_time - span.start_time) / 1e6:8.1f} ms  {span.name}\n"


provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(formatter=line)))
trace.set_tracer_provider(provider)
otel.instrument()

folder = Path(__file__).parent.parent / "inventory"
result = ptc.run(ptc.load(folder / "stage.yaml"), {"sku": "sku_123"}, handlers=folder / "handlers.py")
print(result.status)
