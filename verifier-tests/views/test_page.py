"""The HTML pages in headless Chromium and Firefox."""

import json
import os
import re
from urllib.parse import parse_qs
from xml.etree import ElementTree

import pytest
from markup import foreign_log

from harness import ROOT, SCENARIOS, SECOND, Lab, executor, scenario

pytestmark = pytest.mark.thorough

SHOWN = [
    *(f"virtual/{name}" for name in ("quote-service", "bulkhead", "timeout-cancel", "granularity")),
    *("virtual/incidents/breaker-counts-cancels", "real/bulkhead", "jvm/bulkhead"),
]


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
    shown = (ROOT / "captures" / name for name in SHOWN)
    assert lab.oracle("report", *shown, "-o", "r.html").returncode == 0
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
    assert "deadlock" in page.text(".overview")
    page.find("a[data-key$='/lunchtime']").click()
    assert page.text("section h2") == "Findings in lunchtime"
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
    script = """return [...document.querySelectorAll("a[data-key]")].map((link) => {
        history.replaceState(null, "", link.href);
        window.onhashchange();
        document.getElementById("zoom-in").click();
        return document.title === `${link.dataset.key} · evlab`
            && !!document.querySelector(".curve");
    })"""
    page.browser.set_script_timeout(600)
    drawn = page.browser.execute_script(script)
    assert drawn == [True] * sum(
        len(list((ROOT / "captures" / name).rglob("events.jsonl"))) for name in SHOWN
    )


def test_markup_stays_text(page, lab):
    lab.oracle("report", lab.write(foreign_log(), "log.jsonl"), "-o", "r.html")
    page.open(f"{(lab.folder / 'r.html').as_uri()}#task={2**62 + 1}")
    assert "<img src=x" in page.text("#task")
    assert "<img src=x" in page.text(".about")
    assert page.find("img") is None


def report_of(lab, content, *options):
    lab.evlab("run", lab.write(content), *options)
    assert lab.oracle("report", "evlab-out", "-o", "r.html").returncode == 0
    return (lab.folder / "r.html").as_uri()


def test_a_thinned_runs_counts_are_those_of_explain(page, lab):
    """A hundred a second more come than are served, so the backlog outgrows the page."""
    load = [{"task": "a", "on": "p", "rate": 200, "arrivals": "even", "until": "70s"}]
    address = report_of(lab, scenario({"a": [{"sleep": "10ms"}]}, load, {"p": executor()}))
    for seconds, is_whole in ((2, True), (65, False)):
        page.open(f"{address}#at={seconds * 10**9}")
        dump = lab.oracle("explain", "evlab-out", "--at", f"{seconds}s").stdout
        queued = int(re.search(r"([\d,]+) queued", dump)[1].replace(",", ""))
        text = page.text("#moment").replace(",", "")
        least, most = re.search(r"(\d+)(?: to (\d+))? queued", text).groups()
        assert int(least) <= queued <= int(most or least)
        assert ("Not all tasks" not in text) == is_whole
        for hedge, count in re.findall(r"(at least )?(\d+) . a: is queued", text):
            assert int(count) <= queued if hedge else int(count) == queued
    page.find("#zoom-out").click()
    assert page.find("#timeline .unkept")


def test_a_steady_rate_is_drawn_level_to_its_end(page, lab):
    load = [{"task": "a", "rate": 100, "arrivals": "even", "until": "30100ms"}]
    page.open(report_of(lab, scenario({"a": []}, load)))
    ((_, data),) = json.loads(page.text("#data"))
    assert {rate for _, rate in data["requests"]["a"]["rates"]["good"]} == {100}


SMALLEST_TEXT = """return Math.min(...[...document.querySelectorAll(".chart text")]
    .filter((each) => each.textContent && !each.closest("[hidden]"))
    .map((each) => each.getBoundingClientRect().height))"""
OVERFLOW = "return document.documentElement.scrollWidth - document.documentElement.clientWidth"


def on_a_phone_and_on_paper(page, address):
    browser = page.browser
    try:
        for width, media, event in ((390, "screen", "resize"), (718, "print", "beforeprint")):
            size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
            browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
            browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media})
            page.open(address)
            browser.execute_script("dispatchEvent(new Event(arguments[0]))", event)
            assert browser.execute_script(SMALLEST_TEXT) >= 11
            assert browser.execute_script(OVERFLOW) == 0
            yield
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})


def test_thirteen_cases_fit_a_phone_and_a_sheet_of_paper(page, lab):
    for _ in on_a_phone_and_on_paper(page, report_of(lab, SCENARIOS / "incidents/collapse.json")):
        heads = 'return document.querySelectorAll(".cases th[data-key]").length'
        assert page.browser.execute_script(heads) == 2 * 13


def test_links_keep_the_zoom_name_a_missing_case_and_go_back(page, report):
    from selenium.webdriver import Keys

    page.open(f"{report}#run=virtual/no-such/case")
    assert "not in this file" in page.text("#notice")
    page.open(f"{report}#run=virtual/granularity/balanced")
    assert page.find("#timeline .steal")
    page.find("#zoom-in").click()
    zoomed, axis = page.browser.current_url, page.text("#timeline")
    page.find("#timeline [data-task]").send_keys(Keys.ENTER)
    assert "is submitted" in page.text("#task")
    page.browser.back()
    assert "is submitted" not in page.text("#task")
    page.open(zoomed)
    assert page.text("#timeline") == axis


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (["check"], "The oracle verified 1 of"),
        (["sweep", "--vary", "rate=20,40"], "No run was verified"),
    ],
)
def test_many_seeds_are_a_band_and_say_what_was_verified(page, lab, command, said):
    load = [{"task": "a", "rate": "$rate", "until": "10s"}]
    path = lab.write(scenario({"a": [{"sleep": {"exp": "9ms"}}]}, load, params={"rate": 20}))
    assert lab.evlab(*command, path, "--seeds", "3", "--html", "r.html").returncode == 0
    page.open((lab.folder / "r.html").as_uri())
    assert page.find(".band")
    assert said in page.text("main")


def test_a_fleets_first_screen_leads_to_the_replica_and_its_cause(page, lab):
    page.open(report_of(lab, SCENARIOS / "incidents/fast-failing-replica.json"))
    assert page.find(".chain").rect["y"] < 600
    assert "replica 0" in page.text(".chain")
    assert page.text(".replicas tbody tr").startswith("replica 0")
    page.find(".chain .to-chart").click()
    assert "at 0" in page.text(".finding #led .where")


def test_every_link_to_the_timeline_finds_tasks_there(page, lab):
    page.open(report_of(lab, SCENARIOS / "retry-storm.json"))
    script = """return [...document.querySelectorAll("a.to-tasks")].map((link) => {
        link.click();
        return !!document.querySelector("#timeline [data-task]");
    })"""
    page.browser.set_script_timeout(600)
    assert set(page.browser.execute_script(script)) == {True}


def test_ticking_a_case_keeps_the_moment_and_the_colours(page, report):
    page.open(f"{report}#run=virtual/bulkhead/queue&at=12000000")
    script = """return [...document.querySelectorAll("#answers figure:first-child .legend")]
        .map((key) => [key.childNodes[1].textContent, key.querySelector("path").classList.value])"""
    before = page.browser.execute_script(script)
    page.find(".overview input").click()
    assert page.browser.execute_script(script) == before[1:]
    assert "at=12000000" in page.browser.current_url


def swept(lab):
    """Two threads of 10 ms serve 200 a second, so the faster rates fail on the smaller pools."""
    load = [{"task": "a", "on": "p", "rate": "$rate", "arrivals": "even", "until": "10s"}]
    content = scenario(
        {"a": [{"sleep": "10ms"}]},
        load,
        {"p": executor() | {"threads": "$threads", "queue": 5}},
        params={"rate": 50, "threads": 1},
        expect={"requests.a.error_rate": {"max": 0.01}},
    )
    varied = "--vary", "rate=50,150,250", "--vary", "threads=1..12"
    lab.evlab("sweep", lab.write(content), *varied, "--seeds", "2", "--html", "s.html")
    return (lab.folder / "s.html").as_uri()


def test_a_sweep_of_two_settings_shows_its_region_on_a_phone_and_on_paper(page, lab):
    address, browser = swept(lab), page.browser
    cells = 'return [...document.querySelectorAll(".region td")].map((cell) => cell.className)'
    for _ in on_a_phone_and_on_paper(page, address):
        states = browser.execute_script(cells)
        assert (len(states), states.count("fails"), states.count("winner")) == (36, 3, 1)
        assert "expected at most 1%" in page.text(".of-study")
        assert page.find(".of-study .dot")


SAVED = 'return savedText(document.querySelector(".of-study .chart").closest("figure"))'


def test_a_chart_is_read_by_keyboard_and_saved_whole(page, lab):
    from selenium.webdriver import Keys

    page.open(swept(lab))
    page.find(".of-study .chart").send_keys(Keys.HOME, Keys.ARROW_RIGHT)
    assert page.text(".of-study .where") == "at 2"
    picture = ElementTree.fromstring(page.browser.execute_script(SAVED))
    texts = set(picture.itertext())
    assert {"threads", "rate=250"} <= texts
    assert any(text.endswith("by threads") for text in texts)
    assert {each.get("fill") for each in picture.iterfind(".//{*}polyline")} == {"none"}


def test_chaos_is_a_grid_and_tune_has_a_winner(page, lab):
    few = "--seeds", "1", "--html", "r.html"
    lab.evlab("chaos", SCENARIOS / "payments.json", "--only", "charge", "-o", "w.json", *few)
    page.open((lab.folder / "r.html").as_uri())
    assert page.find(".region .survived").text != page.find(".region .spreads").text
    lab.evlab("tune", "w.json", "--vary", "timeout=1s,2s", "--vary", "bulkhead=4,8,40", *few)
    page.open((lab.folder / "r.html").as_uri())
    assert page.find(".region .winner")


def test_firefox_draws_a_report_and_a_sweep(lab):
    from selenium import webdriver
    from selenium.webdriver.firefox.service import Service

    options = webdriver.FirefoxOptions()
    options.add_argument("--headless")
    options.binary_location = "/usr/bin/firefox-esr"
    service = Service(str(ROOT / ".toolchain/lint/bin/geckodriver"), log_path=os.devnull)
    with webdriver.Firefox(service=service, options=options) as browser:
        page = Page(browser)
        page.open(report_of(lab, SCENARIOS / "incidents/fast-failing-replica.json"))
        page.find(".chain .to-chart").click()
        assert page.find("#led .curve, #led rect")
        assert page.find("#timeline [data-task]")
        # Firefox has no window as narrow as a phone, but a frame can be.
        frame = f'<iframe src="{swept(lab)}" width="390" height="800"></iframe>'
        page.open((lab.folder / lab.write(frame, "frame.html")).as_uri())
        browser.switch_to.frame(0)
        assert page.find(".region .winner")
        assert browser.execute_script(OVERFLOW) == 0
        assert browser.print_page()


def study_page(page, lab, command, name, *options):
    lab.evlab(command, SCENARIOS / f"{name}.json", *options, "--html", "s.html")
    page.open((lab.folder / "s.html").as_uri())


def script(page, code):
    return page.browser.execute_script(f"return {code}")


def test_the_map_of_chaos_shows_what_each_fault_takes_down(page, lab):
    study_page(
        page, lab, "chaos", "payments", "--only=fail charge,crash", "--seeds=1", "--no-verify"
    )
    assert "fills first" in page.text("article")
    page.find("option[value='fail charge']").click()
    page.open(page.browser.current_url)
    assert script(page, "all('.map .lost').map((each) => each.textContent)") == [
        "\N{MULTIPLICATION X} buy"
    ]
    assert page.text(".map .struck .name") == "charge"


def test_the_page_of_why_opens_with_the_outage_the_change_and_its_cost(page, lab):
    study_page(page, lab, "why", "slow-dependency", "--case=before", "--seeds=2", "--no-verify")
    leads = script(page, "all('article > p').slice(0, 3).map((each) => each.textContent)")
    assert [each.partition(":")[0] for each in leads] == [
        "What happened in the simulation",
        "What to change",
        "What that costs",
    ]
    assert "inject[" not in "".join(leads)
    assert page.find("figure").rect["y"] < 400


def test_a_reports_map_follows_the_moment_and_marks_the_chain(page, lab):
    lab.evlab("run", SCENARIOS / "slow-dependency.json", "--case=before", "--out=o")
    lab.evlab("report", "o", "-o", "r.html")
    for second, is_full in ((5, False), (15, True)):
        page.open(f"{(lab.folder / 'r.html').as_uri()}#at={second * 10**9}")
        assert ("100% busy" in page.text("#run-map")) == is_full
    assert page.text("#run-map text.mark").startswith("cause ")


def test_the_address_holds_the_ticks_and_not_a_moment_that_nobody_chose(page, report):
    page.open(f"{report}#run=virtual/bulkhead/queue")
    page.find("input[value='virtual/bulkhead/queue']").click()
    ticks = script(page, "view.chosen")
    page.open(page.browser.current_url)
    assert script(page, "[scrollY, view.chosen, view.chosen.includes(view.key)]") == [
        0,
        ticks,
        True,
    ]
    links = script(page, "all('aside a, a.to-tasks').map((each) => each.getAttribute('href'))")
    assert links
    assert all(
        "draw=virtual%2Fbulkhead%2Fqueue&" not in f"{each}&"
        or "run=virtual%2Fbulkhead%2Fqueue" in each
        for each in links
    )


def test_the_focus_follows_a_link_to_the_tasks_and_paper_unfolds_the_findings(page, report):
    from selenium.webdriver import Keys

    page.open(f"{report}#run=virtual/quote-service/lunchtime")
    page.find("a.to-tasks").send_keys(Keys.ENTER)
    assert script(page, "byId('replay').contains(document.activeElement)")
    folded = "all('details').filter((each) => !each.open).length"
    before = script(page, folded)
    script(page, "dispatchEvent(new Event('beforeprint'))")
    assert before > 0
    assert script(page, folded) == 0
    script(page, "dispatchEvent(new Event('afterprint'))")
    assert script(page, folded) == before


def test_a_study_draws_single_runs_of_one_seed_only_and_says_what_each_case_sets(page, lab):
    study_page(page, lab, "check", "slow-dependency", "--seeds=3")
    seeds = script(
        page, "all('#answers .legend').map((each) => each.textContent.match(/seed \\d+/)[0])"
    )
    assert len(set(seeds)) == 1
    assert "permits=" in page.text(".sets")
    saved = script(page, "savedText(document.querySelector('figure'))")
    assert all(each in saved for each in ("Simulated", "slow-dependency.json", 'width="760"'))


def test_of_several_files_the_failure_comes_first_and_the_gate_leads_with_the_change(page, lab):
    def write(name, ms):
        load = [{"task": "a", "rate": 50, "until": "9s"}]
        goal = {"requests.a.response_ns.p99": {"max": "20ms"}}
        return lab.write(scenario({"a": [{"sleep": f"{ms}ms"}]}, load, expect=goal), name)

    good, bad, few = write("good.json", 10), write("bad.json", 30), ("--seeds=2", "--no-verify")
    lab.evlab("check", good, bad, *few, "--html=c.html")
    page.open((lab.folder / "c.html").as_uri())
    assert "bad.json" in page.text("h1")
    assert "1 of 2 files did NOT pass" in page.text(".answer")
    lab.evlab("check", bad, "--against", good, *few, "--html=c.html")
    page.open((lab.folder / "c.html").as_uri())
    assert "Changed: tasks.a[0].sleep" in page.text("article")
    assert "old file" in page.text(".of-study")


def test_a_hit_share_falls_at_the_flush_and_not_before(page, lab):
    lab.evlab("run", SCENARIOS / "cache-flush.json", "--case=bulkhead", "--out=o")
    lab.evlab("report", "o", "-o", "r.html")
    page.open((lab.folder / "r.html").as_uri())
    points = script(page, "view.run.ratios.find((each) => each[1] === 'hit share')[3]")
    fall = next(at for at, share in points if share < 0.7 * points[0][1])
    assert 10e9 <= fall < 10.1e9


def test_each_link_opens_the_chart_that_shows_it_and_a_strip_has_a_key(page, lab):
    lab.evlab("run", SCENARIOS / "lose-a-pod.json", "--case=ejected", "--out=o")
    lab.evlab("report", "o", "-o", "r.html")
    page.open((lab.folder / "r.html").as_uri())
    links = script(
        page, "all('.chain li').map((e) => [e.textContent, e.querySelector('.to-chart').hash])"
    )

    def opens(words):
        return parse_qs(next(address for text, address in links if words in text))

    assert opens("they queued for")["chart"] == ["web: queued"]
    assert opens("held 100% of its 10 workers")["chart"] == ["web: active"]
    assert opens("inject[0] crashed")["at"] == [str(5 * SECOND)]
    assert any(text.startswith("and because from") for text, _ in links)
    figures = script(page, "all('figure').map((each) => each.textContent)")
    strip = next(each for each in figures if each.startswith("api: each replica"))
    assert all(word in strip for word in ("serving", "down", "ejection of 0"))
    assert "slowly" not in strip


def test_a_sweep_explains_its_star_and_which_seed_it_shows(page, lab):
    page.open(swept(lab))
    text = page.text("main")
    assert "passes, and is first in the table" in text
    assert "is that of the worst seed; the charts show the median" in text


def test_a_models_caveats_are_on_the_first_screen(page, lab):
    load = [{"task": "a", "rate": 20, "until": "5s"}]
    content = scenario(
        {"a": [{"sleep": "9ms"}]}, load, caveats={"match": "It fails its own check."}
    )
    lab.evlab("check", lab.write(content), "--seeds=2", "--html", "s.html")
    page.open((lab.folder / "s.html").as_uri())
    top = "all('p').find((e) => e.textContent.includes('fails its own check')).offsetTop"
    assert script(page, top) < 400
