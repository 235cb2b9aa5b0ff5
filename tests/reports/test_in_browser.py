import shutil

import pytest
from playwright.sync_api import expect

from tests.reports.browser import CHROMIUM, chromium
from tests.reports.written import ARM, MARKUP, arm, event, graded, index_of, suite, warming, write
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
PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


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
    write_morning(folder / "morning")
    return folder


def write_morning(folder):
    """Two models at two quants, under long names; then one of them on another engine build."""

    def rung(size, quant, **fields):
        model = f"HuggingFaceTB/SmolLM2-{size}-Instruct"
        own = {"quant": quant, "sha256": size + quant, "source_sha256": size}
        weights = arm(model=model).weights.but(**own)
        return arm(f"model={model},quant={quant}", model, weights=weights, **fields)

    def fill(trial):
        costs = {"completion_tokens": 1234, "reasoning_tokens": 1000, "total_s": 30.5}
        return graded(index_of(trial) < (9 if "Q8_0" in trial.arm else 4)) | costs

    results, lab = folder / "results", {"name": "lab", "version": "1"}
    common = {"suites": [suite(12, **lab)], "orders": ("fixed", "reversed")}
    arms = [rung(size, quant) for size in ("135M", "360M") for quant in ("Q4_0", "Q8_0")]
    write(results, "night", fill, arms=arms, **common)
    newer = ARM.engine.but(version="9999", files={"llama-server": "f" * 64})
    changed = [rung("360M", "Q8_0", engine=newer, settings={"system_prompt": "Be_brief" * 9})]
    write(results, "fri", lambda t: graded(t.test == "t0"), day=1, arms=changed, **common)
    write(results, "regraded", day=2, suites=[suite(12, target="fine", **lab)])
    write(results, "single", day=3, arms=arms[:2], suites=[suite(1, "one")])
    for name in ("night", "fri"):
        write_report(results, [name], folder / f"{name}.html", False, Progress())
    write_leaderboard(results, folder / "site", [], Progress())


@pytest.fixture
def visit(browser, pages):
    """Whatever a test does, a page must log no error, fetch nothing and run nothing."""
    complaints, opened = [], []

    def watch(request):
        if not (request.is_navigation_request() and request.url.startswith(pages.as_uri())):
            complaints.append(request.url)

    def visited(name, width=1280, scheme="light"):
        page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
        page.set_default_timeout(PATIENCE_MS)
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


@pytest.fixture(params=["1280-light", "1280-dark", "390-light", "390-dark"])
def morning(request, visit):
    width, scheme = request.param.split("-")
    return lambda name: visit(f"morning/{name}", int(width), scheme)


def style(locator, name):
    return locator.evaluate(f"element => getComputedStyle(element).{name}")


def test_the_first_screen_holds_all_three_answers(visit):
    page = visit("report.html")
    for answer in ("#score .verdict", "#score table", "#trust .verdict", "#change .verdict"):
        box = page.locator(answer).bounding_box()
        assert box["y"] + box["height"] < 800


def test_charts_are_drawn_and_follow_light_and_dark(visit):
    colours = set()
    for scheme in ("light", "dark"):
        page = visit("report.html", scheme=scheme)
        assert page.locator(".chart:visible").count() == 4
        assert page.locator("#score .mark-text.role-mark text").all_text_contents() == ["1", "2"]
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


CELLS_OUT_OF_SIGHT = """() => {
  for (const folded of document.querySelectorAll("details:not(.trial)")) folded.open = true;
  return [...document.querySelectorAll("table:not(.heat) tbody :is(th, td)")]
    .filter((cell) => {
      const text = document.createRange();
      text.selectNodeContents(cell);
      return text.getBoundingClientRect().right > innerWidth;
    })
    .map((cell) => cell.textContent);
}"""


def test_tables_keep_the_name_of_the_arm_and_the_new_value_in_sight(morning, pages):
    page = morning("fri.html")
    expect(page.locator("#evidence td", has_text="llama.cpp 9999").first).to_be_visible()
    (history,) = (pages / "morning").glob("site/models/*360m*")
    for path in [
        *(pages / "morning").glob("*.html"),
        history.parent.parent / "index.html",
        history,
    ]:
        page.goto(path.as_uri())
        assert page.evaluate(CELLS_OUT_OF_SIGHT) == [], path.name
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path.name


def test_filters_survive_back_and_can_be_cleared(morning, pages):
    page = morning("night.html")
    shown = page.locator("#shown")
    page.select_option("#filter-arm", label="SmolLM2-360M-Instruct Q4_0")
    page.select_option("#filter-outcome", "wrong")
    page.fill("#filter-test", " T11 ")
    expect(shown).to_have_text("1 to 2 of 2")

    page.goto((pages / "morning" / "site" / "index.html").as_uri())
    page.go_back()
    expect(shown).to_have_text("1 to 2 of 2")
    expect(page.locator("#filter-arm :checked")).to_have_text("SmolLM2-360M-Instruct Q4_0")
    expect(page.locator("#filter-outcome")).to_have_value("wrong")
    expect(page.locator("#filter-test")).to_have_value(" T11 ")

    page.get_by_role("button", name="Clear filters").click()
    expect(shown).to_have_text("1 to 25 of 96")
    fields = page.locator(".filters :is(select, input)").all()
    assert {field.input_value() for field in fields} == {""}
    page.fill("#filter-test", "T1 ")  # a whole id, so not also t10 and t11
    expect(page.locator(".trial b")).to_have_text(["t1"] * 8)


def test_a_cell_of_the_heat_map_leads_to_its_trial(morning):
    page = morning("night.html")
    assert "model=" not in page.locator("#tests figure").first.inner_text()
    cell = page.locator(".heat tr", has=page.get_by_role("link", name="t5")).locator("td").nth(5)
    for _ in range(2):  # the second time, the address does not change
        cell.click()
        expect(page.locator("#shown")).to_have_text("1 to 1 of 1")
        expect(page.locator(".trial dd").first).to_have_text("Question 5?")
        expect(page.locator(".trial summary")).to_be_in_viewport()
    expect(page.locator(".trial summary")).to_contain_text("wrong")
    expect(page.locator(".trial summary")).to_contain_text("SmolLM2-360M-Instruct Q4_0")


def test_a_score_leads_to_its_findings_and_answers_and_back(morning):
    page = morning("site/index.html")
    expect(page.locator("#scores h3")).to_have_text(
        [
            "lab v1: 12 tests, with the grading of round night",
            "lab v1: 12 tests, with the grading of round regraded",
            "one: 1 test",
        ]
    )
    row = page.locator(".ranking tr", has_text="SmolLM2-360M-Instruct Q4_0")
    row.get_by_role("link", name="33.3").click()
    expect(page.locator("#trust")).to_be_visible()
    expect(page.locator("#order")).to_be_visible()
    page.get_by_role("link", name="Leaderboard").click()

    row.get_by_role("link", name="answers").click()
    expect(page.locator("#shown")).to_have_text("1 to 24 of 24")
    expect(page.locator("#filter-arm :checked")).to_have_text("SmolLM2-360M-Instruct Q4_0")
    expect(page.locator(".trial").first).to_be_in_viewport()
    back = page.get_by_role("link", name="Leaderboard")
    expect(back).to_be_in_viewport()
    back.click()
    expect(page.locator("h1")).to_have_text("Leaderboard")


def test_a_row_opens_its_history_at_its_own_quant(morning):
    page = morning("site/index.html")
    for name in ("SmolLM2-135M-Instruct Q4_0", "SmolLM2-135M-Instruct Q8_0"):
        page.locator(".ranking").first.get_by_role("link", name=name).click()
        heading = page.locator(":target h3")
        expect(heading).to_have_text(f"{name} on llama.cpp: lab")
        page.wait_for_load_state()
        assert 0 < heading.bounding_box()["y"] < 120
        page.go_back()
