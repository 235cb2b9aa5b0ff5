import shutil

import pytest
from playwright.sync_api import expect

from tests.reports.browser import CHROMIUM, chromium
from tests.reports.written import MARKUP, arm, event, graded, index_of, suite, warming, write
from whybench.progress import Progress
from whybench.records import suite as suite_records
from whybench.suites.contents import make_suite
from whybench.workflows.leaderboard import write_leaderboard
from whybench.workflows.report import write_report

pytestmark = [
    pytest.mark.real,
    pytest.mark.engineless,
    pytest.mark.skipif(not CHROMIUM, reason="pages are tested in Chromium, and none is on PATH"),
]
PHONE = 360
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """Markup wherever a model, a suite or a user can put some."""
    folder = tmp_path_factory.mktemp("pages")
    results = folder / "results"
    *tests, last = suite(12, dimensions=("code", "prose")).tests
    odd = make_suite("s", None, [*tests, last.but(input=MARKUP, dimension=MARKUP)])
    turns = (
        suite_records.Message(role="user", content="Find the parcel."),
        suite_records.Message(
            role="assistant", content="", calls=[{"name": "look", "arguments": {}}]
        ),
        suite_records.Message(role="tool", content=MARKUP),
    )
    special = {
        "t1": {"reply": MARKUP, "reasoning": MARKUP, "answer": MARKUP, "why": MARKUP},
        "t2": {"turns": turns},
        "t3": {"outcome": "stalled", "score": 0, "reply": "unbroken" * 200},
    }
    common = {"suites": [odd], "orders": ("fixed", "reversed")}
    write(results, arms=[arm(model="tiny" + MARKUP.replace("/", ""))], name="odd", **common)
    write(results, day=1, **common)
    write(
        results,
        "friday",
        lambda t: graded(index_of(t) % 3 != 2) | special.get(t.test, {}),
        day=0.001 + 1,
        arms=[arm("plain"), arm(MARKUP, settings={"system_prompt": MARKUP})],
        samples=({**each, "time": each["time"] + 86400} for each in warming(200)),
        events=[event("engine-ready", 86400), event("engine-lost", 86500)],
        **common,
    )
    write_report(results, ["friday"], folder / "report.html", False, Progress())
    shutil.copytree(write_leaderboard(results, None, [], Progress()).index.parent, folder / "site")
    shutil.rmtree(results)
    return folder


@pytest.fixture
def visit(browser, pages):
    """Whatever a test does, a page must log no error, fetch nothing and run nothing."""
    complaints, opened = [], []

    def watch(request):
        if not (request.is_navigation_request() and request.url.startswith(pages.as_uri())):
            complaints.append(request.url)

    def visited(name, width=1280, scheme="light"):
        page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", watch)
        page.goto((pages / name).as_uri())
        opened.append(page)
        return page

    yield visited
    for page in opened:
        assert page.evaluate("window.ran") is None
        assert page.locator("img, body style").count() == 0
        page.close()
    assert complaints == []


def style(locator, name):
    return locator.evaluate(f"element => getComputedStyle(element).{name}")


def test_the_first_screen_holds_all_three_answers(visit):
    page = visit("report.html")
    for answer in ("#score .plot", "#trust .verdict", "#change .verdict"):
        box = page.locator(answer).bounding_box()
        assert box["y"] + box["height"] < 800


def test_charts_are_drawn_and_follow_light_and_dark(visit):
    colours = set()
    for scheme in ("light", "dark"):
        page = visit("report.html", scheme=scheme)
        assert page.locator(".chart:visible").count() == 3
        line = page.locator("#order .mark-line path").first
        assert line.bounding_box()["width"] > 200
        assert "Temperature" in page.locator("#host .chart:visible").text_content()
        assert page.locator(".heat tbody td").count() == 12 * 4
        colours |= {style(line, "stroke"), style(page.locator("body"), "backgroundColor")}
    assert len(colours) == 4
    assert all(colour.startswith("rgb") for colour in colours)


def test_filters_and_pages_pick_the_right_trials(visit):
    page = visit("report.html")
    shown = page.locator("#shown").inner_text
    assert (shown(), page.locator(".trial").count()) == ("1 to 25 of 48", 25)
    page.click("#next")
    assert (shown(), page.locator("#next").is_disabled()) == ("26 to 48 of 48", True)
    page.select_option("#filter-outcome", "wrong")
    assert shown() == "1 to 16 of 16"
    page.select_option("#filter-arm", "plain")
    page.select_option("#filter-dimension", "code")
    assert sorted(page.locator(".trial b").all_inner_texts()) == ["t2", "t2", "t8", "t8"]
    page.fill("#filter-text", "QUESTION 8?")
    assert shown() == "1 to 2 of 2"
    page.fill("#filter-text", "(")
    assert shown() == "1 to 2 of 2"  # the call of a tool, and no pattern
    page.fill("#filter-test", "none")
    assert shown() == "No trial matches these filters."
    page.locator(".heat").get_by_role("link", name="t1", exact=True).click()
    expect(page.locator("#shown")).to_have_text("1 to 4 of 4")
    assert page.locator(".trial b").all_inner_texts() == ["t1"] * 4


def opened_trial(page, test):
    page.fill("#filter-test", test)
    page.locator(".trial summary").first.click()
    page.wait_for_selector(".trial dl")
    headings, texts = (page.locator(f".trial {tag}").all_text_contents() for tag in ("dt", "dd"))
    return dict(zip(headings, texts, strict=True))


def test_a_reply_full_of_markup_is_shown_as_it_was_written(visit):
    page = visit("report.html")
    trial = opened_trial(page, "t1")
    assert trial["Prompt"] == "Question 1?"
    assert trial["Reasoning"] == trial["Reply"] == trial["Answer read"] == MARKUP
    assert MARKUP in page.locator("#order .legend").first.inner_text()


def test_an_agent_shows_its_whole_trajectory(visit):
    trial = opened_trial(visit("report.html"), "t2")
    assert list(trial.items())[:3] == [
        ("User", "Find the parcel."),
        ("Tool call", "look({})"),
        ("Tool", MARKUP),
    ]


def test_the_policy_would_stop_a_script_that_got_through(browser, pages, tmp_path):
    html = (pages / "report.html").read_text()
    spoilt = tmp_path / "spoilt.html"
    spoilt.write_text(html.replace("<main>", "<main><script>window.ran=1</script>"))
    page = browser.new_page()
    page.goto(spoilt.as_uri())
    assert page.evaluate("window.ran") is None
    assert page.locator(".trial").count()


def test_every_page_fits_a_phone(visit, pages):
    page = visit("report.html", width=PHONE)
    opened_trial(page, "t3")
    assert page.locator("#host .chart:visible text").first.bounding_box()["height"] > 9
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE
    for path in (pages / "site").rglob("*.html"):
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE, path.name


def test_the_copied_leaderboard_leads_to_a_history_a_round_and_back(visit):
    page = visit("site/index.html")
    assert page.locator(".ranking .rank").all_inner_texts() == ["1–3"] * 3
    assert page.locator(".ranking .track circle").first.is_visible()
    page.locator(".ranking").get_by_role("link", name="tiny Q8_0", exact=True).first.click()
    assert page.locator(".history circle").count() == 2
    page.click('a[title="monday"]')
    assert "100.0" in page.locator(".figure").inner_text()
    page.get_by_role("link", name="Leaderboard").click()
    assert page.locator("h1").inner_text() == "Leaderboard"
