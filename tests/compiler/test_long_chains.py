"""A stage at the end of a long chain can read every earlier output, and is told the type of each one once."""

import json

from ptc_contracts.compiler import emit

from support import call, contract, emitted, message, outputs_in, own_loop, program, response

STAGES = 70


def chain():
    stages = {
        f"s{n}": {
            "mode": "program",
            "goal": "g",
            "output": {f"n{n}": "integer", "note?": "string"},
            "unchecked": ["output"],
            "handoff": [{"to": f"s{n + 1}"}] if n + 1 < STAGES else [],
        }
        for n in range(STAGES)
    }
    return contract(f"stages: {json.dumps(stages)}")


def test_the_prompt_has_every_type_and_the_tool_definitions_stop_growing():
    long = chain()
    files = emit.files(long.checked)
    assert all(f"s{n}: {{ n{n}: integer; note: string | null }}" in files["s69/prompt.md"] for n in range(69))
    assert files["s69/tools.json"] == files["s66/tools.json"]
    assert '"n0"' in files["s9/tools.json"] and '"n0"' not in files["s69/tools.json"]
    assert not long.warnings


def test_the_last_program_gets_every_output():
    loop = own_loop(chain())
    for n in range(STAGES - 1):
        loop.observe(response(program(f"p{n}"), emitted({f"n{n}": n}, f"p{n}"), message("Done.")))
    loop.observe(response(program("last"), call("stage_input", {}, "last")))
    [given] = outputs_in(loop.request())
    assert given["stages"] == {f"s{n}": {f"n{n}": n, "note": None} for n in range(STAGES - 1)}
