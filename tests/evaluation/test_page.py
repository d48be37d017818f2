"""The HTML page, in headless Chromium."""

import msgspec
import pytest
from browsers import chromium
from selenium.webdriver.common.by import By

from ptc_contracts.evaluation import Case, Evaluation, derive, page
from ptc_contracts.testing import Call, Say, Simulator

from support import contract

MARKUP = "</pre></details><script>document.title='ran'</script><img src=x><b id=planted>"


browser = pytest.fixture(chromium, scope="module")


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    def model(conversation):
        if conversation.turn == 0:
            return Call("look")
        return Say(f"Wrong. {MARKUP}" if conversation.request["model"] == "gpt-5.6-luna" else "Right.")

    source = contract("tools: {look: {effect: read}}\nstages: {s: {mode: direct, goal: Look., tools: [look]}}")
    given = {
        "description": MARKUP,
        "expect": {"answer": {"mention": ["right"]}},
        "tools": {"look": [{"result": MARKUP}]},
    }
    cases = [msgspec.convert(given | {"id": f"{number} {MARKUP}"}, Case) for number in range(6)]
    with Simulator(model) as simulator:
        arms = derive(source, models=["terra", "luna"])
        report = Evaluation(contract=source, cases=cases, arms=arms, client=simulator.client()).run()
    file = tmp_path_factory.mktemp("page") / "report.html"
    file.write_text(page.html(report, cases), encoding="utf-8")
    return file.as_uri()


def test_the_page_opens_with_its_warning_its_verdicts_and_its_charts(browser, url):
    browser.set_window_size(1200, 900)
    browser.get(url)
    assert browser.find_element(By.TAG_NAME, "body").text.startswith("SIMULATED.")
    assert [each.text for each in browser.find_elements(By.CSS_SELECTOR, "#verdicts .badge")] == ["baseline", "refused"]
    correct, cost, loss, _ = browser.find_elements(By.TAG_NAME, "figure")
    dear, cheap = (bar.rect["width"] for bar in cost.find_elements(By.CLASS_NAME, "bar"))
    assert dear / cheap == pytest.approx(10, rel=0.3)
    assert "0%" in correct.text
    dot, limit, zero = (loss.find_element(By.CLASS_NAME, name).rect["x"] for name in ("dot", "limit", "zero"))
    assert dot < limit < zero
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert browser.get_log("browser") == []


def test_a_failing_run_opens_from_the_grid_and_tool_output_stays_text(browser, url):
    browser.get(url)
    links = browser.find_elements(By.CSS_SELECTOR, "a.wrong")
    assert len(links) == 6
    run = browser.find_element(By.CSS_SELECTOR, links[2].get_dom_attribute("href"))
    assert not run.is_displayed()
    links[2].click()
    assert 'the answer leaves out ["right"]' in run.text
    assert f'look → "{MARKUP}"' in run.text
    assert browser.find_elements(By.CSS_SELECTOR, "script, img, #planted") == []


def test_the_page_fits_a_phone(browser, url):
    browser.set_window_size(400, 800)
    browser.get(url)
    assert browser.execute_script("const page = document.documentElement; return page.scrollWidth <= page.clientWidth")
