"""The model for both contracts that judge tickets in docs/guides/work-with-long-lists.md."""

from ptc_contracts.testing import Program, Say

SWEEP = """
const { input } = await tools.stage_input({});
await Promise.all(input.ids.map((id) => tools.triage({ id })));
text("{}");
"""
model = {
    "sweep": [Program(SWEEP)],
    "judge": lambda conversation: Say({"urgent": "down" in conversation.data["input"]["text"]}),
}
