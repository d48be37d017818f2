import re

from support import EXAMPLES, ROOT

PAGE = (ROOT / "docs/testing.md").read_text(encoding="utf-8")


def test_the_scenario_on_the_page_is_the_examples():
    [shown] = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
    assert shown in (EXAMPLES / "inventory/scenarios/short.scenario.yaml").read_text(encoding="utf-8")


def test_the_code_on_the_page_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    names = {}
    for code in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(code, names)
    assert names["result"].status == "completed"
