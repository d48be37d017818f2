"""The support chat example, served on loopback and used in headless Chromium."""

import runpy
import sys
import threading

import httpx2
import pytest
from browsers import chromium
from integrations.api_service import served
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from ptc_contracts.testing import Call, Say

from support import EXAMPLES

MARKUP = "</li><script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\"><b id=planted>"
READ, PAY = Call("get_order", {"order": "A-1001"}), Call("refund", {"order": "A-1001", "amount": 89})
PAID = "I have refunded $89. Your receipt is R-1001."
browser = pytest.fixture(chromium, scope="module")


@pytest.fixture
def site(ptc_server, tmp_path, monkeypatch):
    """Serves the example over a script, and gives its address and its shop."""
    monkeypatch.setenv("PTCC_JOURNAL", str(tmp_path / "runs.db"))
    monkeypatch.syspath_prepend(EXAMPLES / "support_chat")
    names = runpy.run_path(str(EXAMPLES / "support_chat/app.py"))
    shop = sys.modules.pop("shop")
    with served(names["app"], lifespan="auto") as url:
        yield lambda script: (url, shop, ptc_server(script))


class Page:
    def __init__(self, driver, url):
        self.driver = driver
        driver.set_window_size(1000, 640)
        driver.get(url)

    def texts(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
        )

    def wait_for(self, selector, text):
        WebDriverWait(self.driver, 30, 0.05).until(lambda _: text in self.texts(selector))

    def use(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def send(self, text):
        self.use("#compose input").send_keys(f"{text}\n")


def hold_reads(shop):
    """Makes `get_order` wait until the event is set."""
    may_go_on, find = threading.Event(), shop._find
    shop._find = lambda *given: may_go_on.wait(30) and find(*given)
    return may_go_on


def test_a_refund_shows_its_progress_waits_for_approval_and_is_paid_once(browser, site, tmp_path):
    url, shop, _ = site([READ, PAY, PAY, Say(f"It is waiting. {MARKUP}"), Say(PAID)])
    may_go_on, page = hold_reads(shop), Page(browser, url)
    page.send("The boots of A-1001 leak. Please refund them.")
    page.wait_for("#status", "Looking up the order…")
    may_go_on.set()
    page.wait_for("#approvals p", "Refund $89 for order A-1001?")

    page.send(f"Refund them now! {MARKUP}")
    page.wait_for(".assistant", f"It is waiting. {MARKUP}")
    browser.refresh()
    page.wait_for(".user", f"Refund them now! {MARKUP}")
    assert (browser.title, page.texts("#planted, img"), len(page.texts("#approvals form"))) == ("Support", [], 1)
    browser.save_screenshot(tmp_path / "waiting.png")

    page.use("[name=approve]").click()
    page.wait_for(".assistant", PAID)
    assert (page.texts("#approvals form"), shop.get_order("ana", "A-1001").refundable) == ([], 0)
    assert browser.get_log("browser") == []


def test_a_denial_gives_the_model_its_reason_and_a_failure_is_shown(browser, site):
    url, shop, model = site([READ, PAY, Say("Please send them back first.")])
    page = Page(browser, url)
    page.send("Refund A-1001.")
    page.wait_for("#status", "A colleague is checking your refund.")
    page.use("[name=reason]").send_keys("The boots must come back.\n")
    page.wait_for(".assistant", "Please send them back first.")
    assert ("The boots must come back." in str(model.requests[-1]), shop.get_order("ana", "A-1001").refundable) == (
        True,
        89,
    )
    page.send("The script has no move for this.")
    page.wait_for("#status", "Sorry, something went wrong. Please try again.")


def test_a_turn_outlives_its_request_and_bad_requests_are_refused(site):
    url, shop, _ = site([READ, PAY, Say("It waits."), Say(PAID)])
    may_go_on = hold_reads(shop)
    with httpx2.Client(base_url=f"{url}/chats/", trust_env=False, timeout=30) as http:
        with http.stream("POST", "c/messages", json={"text": "Refund A-1001."}) as response:
            assert "Looking up" in next(response.iter_lines())
        may_go_on.set()
        assert "completed" in http.post("c/messages", json={"text": "Well?"}).text
        [approval] = http.get("c").json()["approvals"]
        statuses = [http.post(f"{name}/decisions", json=approval | {"granted": True}).status_code for name in "dcc"]
        assert statuses == [409, 200, 409]
        assert (http.post("c/messages", json={"text": " "}).status_code, http.get("x" * 300).status_code) == (422, 400)
