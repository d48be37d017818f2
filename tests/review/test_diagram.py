import json
import re

import pytest

import ptc_contracts as ptc
from ptc_contracts.review.diagram import mermaid

from support import contract, example, pay, shop, total


def test_the_chart_shows_stages_tools_and_every_way_on():
    stages = total(more="handoff: [{when: output.cents > 0, to: pay}]\n    on_failure: pay") + pay()
    assert mermaid(shop(stages).checked.plan).splitlines() == [
        "flowchart TD",
        '    start(["test"]) --> s0',
        '    s0[["<b>total</b><br/>program, 2 rules<br/>reads: price"]]',
        '    s1["<b>pay</b><br/>direct, no rules<br/>reads: price<br/>writes: charge (no approval)"]',
        '    done(["completed"])',
        '    s0 -->|"if output.cents #62; 0"| s1',
        '    s0 -->|"otherwise"| done',
        '    s0 -.->|"on failure"| s1',
        "    s1 --> done",
        "    classDef writes stroke:#d97706,stroke-width:3px",
        "    class s1 writes",
    ]
    assert "issue_refund (approval at times)" in mermaid(example("refunds").checked.plan)


def test_the_contracts_words_stay_text():
    when = """answer == '"|`<img src=x>%%{init}%% $$x$$ **b** _i_ fa:fa-car #35;'"""
    stages = {"end": {"mode": "direct", "goal": "g", "handoff": [{"when": when, "to": "class"}]}}
    chart = mermaid(contract(f"stages: {json.dumps(stages | {'class': {'mode': 'direct', 'goal': 'g'}})}").checked.plan)
    [label] = re.findall(r'\|"(if [^"]*)"\| s1', chart)
    label = label.replace("<br/>", " ")
    assert re.sub(r"#(\d+);", lambda found: chr(int(found[1])), label) == f"if {when}"
    assert not set(re.sub(r"#\d+;", "", label)) & set('"|`<>%$*_#:')


def test_a_file_without_stages_has_no_chart():
    with pytest.raises(ptc.UsageError, match="no stages"):
        mermaid(contract("tools: {t: {effect: read}}").checked.plan)
