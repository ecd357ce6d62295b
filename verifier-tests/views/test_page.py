"""The HTML report in headless Chromium."""

import json
import os

import pytest
from markup import foreign_log

from harness import ROOT, Lab

pytestmark = pytest.mark.thorough


@pytest.fixture(scope="module")
def browser():
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    for flag in ("--headless", "--disable-background-networking", "--window-size=1300,1000"):
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as driver:
        yield driver


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("report"))
    assert lab.oracle("report", ROOT / "captures", "-o", "r.html").returncode == 0
    return (lab.folder / "r.html").as_uri()


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, address):
        self.browser.get("about:blank")
        self.browser.get(address)

    def find(self, selector):
        # A changed address is followed in a later turn of the page's event loop.
        self.browser.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")
        script = """return [...document.querySelectorAll(arguments[0])]
            .find((each) => !each.closest("[hidden]"))"""
        return self.browser.execute_script(script, selector)

    def text(self, selector):
        return self.find(selector).get_attribute("textContent")


@pytest.fixture
def page(browser):
    browser.get("about:blank")
    browser.get_log("performance")
    yield Page(browser)
    assert browser.get_log("browser") == []
    messages = (json.loads(entry["message"])["message"] for entry in browser.get_log("performance"))
    requests = [
        m["params"]["request"]["url"]
        for m in messages
        if m["method"] == "Network.requestWillBeSent"
    ]
    assert [url for url in requests if not url.startswith(("file:", "data:"))] == []


def test_choosing_a_scenario_and_a_case(page, report):
    page.open(report)
    page.find("option[value^='virtual/quote-service']").click()
    page.find("nav a[data-key$='/lunchtime']").click()
    assert page.text("h1") == "virtual/quote-service lunchtime"
    assert "deadlock" in page.text(".answers")
    assert "basket #0" in page.text(".cycle")


def test_scrubbing_by_keyboard_shows_queues_and_holders(page, report):
    from selenium.webdriver import Keys

    page.open(f"{report}#run=virtual/bulkhead/queue")
    assert "3 active, 9 queued" in page.text("#moment")
    page.find("#scrubber").send_keys(Keys.HOME, *[Keys.PAGE_UP] * 3)
    assert page.text("#now") == "12 ms"
    assert "3 active, 6 queued" in page.text("#moment")
    assert "3 \N{MULTIPLICATION SIGN} request: holds a permit #4 #5 #6" in page.text("#moment")


def test_clicking_wasted_work_shows_the_task_and_gives_a_link(page, report):
    page.open(f"{report}#run=virtual/timeout-cancel/ignore-interrupt")
    page.find("#timeline .wasted").click()
    story = page.text("#task")
    assert story.startswith("work #1")
    assert "sees the interrupt" in story
    page.open(page.browser.current_url)
    assert page.text("#task") == story
    page.find("#task p a").click()
    assert page.text("#task").startswith("caller #0")


def test_every_run_draws_and_zooms(page, report):
    page.open(report)
    script = """return [...document.querySelectorAll("nav a")].map((link) => {
        history.replaceState(null, "", link.href);
        window.onhashchange();
        document.getElementById("zoom-in").click();
        return document.title === `${link.dataset.key} · evlab`
            && !!document.querySelector(".curve");
    })"""
    page.browser.set_script_timeout(600)
    drawn = page.browser.execute_script(script)
    assert drawn == [True] * len(list((ROOT / "captures").rglob("events.jsonl")))


def test_markup_stays_text(page, lab):
    lab.oracle("report", lab.write(foreign_log(), "log.jsonl"), "-o", "r.html")
    page.open(f"{(lab.folder / 'r.html').as_uri()}#task={2**62 + 1}")
    assert "<img src=x" in page.text("#task")
    assert "<img src=x" in page.text(".about")
    assert page.find("img") is None
