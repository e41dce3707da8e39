from itertools import pairwise

import pytest
from playwright.sync_api import sync_playwright

from airflow_provider_integrity.report import render_html
from tests.report import samples
from tests.support.servers_launch import find_program

pytestmark = pytest.mark.server

MARKUP = "</title></style></pre>\"'><b id=injected>x</b><img src=x><script>document.title=1</script>{{7*7}}&amp;"
KINDS = [*samples.EVERY_KIND, samples.database_result, samples.doctor_result]
PAGES = {make.__name__: [make] for make in KINDS} | {"sign-off": samples.EVERY_KIND}
# Whatever reaches past either edge of the screen, or could be scrolled sideways.
OFF_SCREEN = """() => [...document.querySelectorAll("body *")].filter(node => {
  const box = node.getBoundingClientRect();
  const scrolls = getComputedStyle(node).overflowX == "auto" && node.scrollWidth > node.clientWidth;
  return box.width && (box.left < 0 || box.right > innerWidth || scrolls);
}).map(node => node.outerHTML.slice(0, 100))"""
ON_A_PHONE = {
    "reconcile_result": ["h1", ".totals .badge", "text=+1.01", "td.source mark", "td.target mark", "text=Lost"],
    "database_result": ["h1", ".tables .badge", "text=999 in the target", "td.target mark"],
    "audit_result": ["h1", ".finding .badge", "rect.damage", ".damage-name", "figcaption b", "text=trade"],
    "repair_result": ["h1", ".figure", "text=4,100.25", "text=a guess"],
    "sync_result": ["h1", "text=+1,060.10", "del", "ins", ".key-list li", "pre.command"],
    "doctor_result": ["h1", ".results .badge", "text=1.4999"],
    "error_result": ["h1", "text=Bad cell"],
    "sign-off": ["h1", ".results .badge", ".results td:last-child", ".totals .badge", "rect.damage"],
}
# The lowest contrast ratio between any text and what is behind it, by WCAG's formula.
LOWEST_CONTRAST = """() => {
  const luminance = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(part => part / 255)
    .map(part => part <= 0.03928 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
    .reduce((sum, part, index) => sum + part * [0.2126, 0.7152, 0.0722][index], 0.05);
  const behind = node => (colour => colour.startsWith("rgba") ? behind(node.parentElement) : colour)(
    getComputedStyle(node).backgroundColor);
  return Math.min(...[...document.querySelectorAll("body *")].filter(node => node.innerText).map(node => {
    const ratio = luminance(getComputedStyle(node).color) / luminance(behind(node));
    return Math.max(ratio, 1 / ratio);
  }));
}"""


@pytest.fixture(scope="module")
def browser():
    program = find_program("Chromium", "chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report from a file, and fails the test on any console message or further request."""
    page, file, events = browser.new_page(offline=True), tmp_path / "report.html", []
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(str(error)))
    page.on("request", lambda request: request.url == file.as_uri() or events.append(request.url))

    def open_report(*results, unfold=False):
        file.write_text(render_html(results), encoding="utf-8")
        page.goto(file.as_uri())
        if unfold:
            page.evaluate("document.querySelectorAll('details').forEach(node => node.open = true)")
        return page

    yield open_report
    page.close()
    assert events == []


@pytest.mark.parametrize("name", PAGES)
def test_markup_in_a_name_key_or_value_shows_as_text(show, name):
    results = [make(f"N{MARKUP}", f"K{MARKUP}", f"V{MARKUP}\u202e\x00") for make in PAGES[name]]
    page = show(*results, unfold=True)
    text = page.inner_text("main")
    assert page.locator("#injected, img, script").count() == 0
    assert f"N{MARKUP}" in text and "K</title>" in text and "V</title>" in text
    assert "\u202e" not in text and "\\u202e\\u0000" in text


@pytest.mark.parametrize("name", PAGES)
def test_a_page_is_legible_in_both_schemes_and_fits_a_phone(show, name):
    page = show(*(make(name="_with_a_rather_long_name" * 2) for make in PAGES[name]), unfold=True)
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert page.evaluate(LOWEST_CONTRAST) >= 4.5
    assert len(backgrounds) == 2
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize("name", PAGES)
def test_on_a_phone_the_outcome_the_values_and_the_overlap_are_on_screen(show, name):
    for tail in ("", "_unbroken" * 12):
        page = show(*(make(tail, "", tail) for make in PAGES[name]), unfold=True)
        page.set_viewport_size({"width": 390, "height": 844})
        assert page.evaluate(OFF_SCREEN) == []
        for selector in ON_A_PHONE[name]:
            boxes = [node.bounding_box() for node in page.locator(selector).all()]
            assert boxes and all(box and 0 <= box["x"] < box["x"] + box["width"] <= 390 for box in boxes), selector


@pytest.mark.parametrize("width", [390, 770, 930])
def test_a_timelines_dates_do_not_run_into_each_other(show, width):
    days = [f"2026-03-{day:02}T06:00:00Z" for day in range(1, 13)]
    versions = [samples.version(start, end) for start, end in pairwise(days)]
    finding = samples.finding(versions=versions, windows=[{"start": days[9], "end": days[10]}])
    page = show(samples.audit_result(findings=[finding]))
    page.set_viewport_size({"width": width, "height": 844})
    dates = [node.bounding_box() for node in page.locator("g text:visible", has_text="2026").all()]
    assert len(dates) > 1 and all(left["x"] + left["width"] < right["x"] for left, right in pairwise(dates))
    assert "Overlap: 2026-03-10 06:00:00 to 2026-03-11 06:00:00" in page.inner_text("figcaption")


def test_the_verdict_and_the_aggregates_are_on_the_first_screen(show):
    page = show(samples.reconcile_result())
    assert page.inner_text("h1") == "Divergent"
    revenue = page.locator("tr", has_text="revenue").first
    assert revenue.inner_text().split() == ["revenue", "1,250,000.10", "1,250,001.11", "+1.01", "failed"]
    assert revenue.bounding_box()["y"] < 600


def test_drifted_cells_stand_side_by_side_with_the_difference_marked(show):
    page = show(samples.drifted(("paid", "paid\u00a0"), ("a b", "a  b"), (None, ""), ("NULL", None)))
    assert page.locator("td.source").all_inner_texts() == ["'paid'", "'a b'", "NULL", "'NULL'"]
    assert page.locator("td.target").all_inner_texts() == ["'paid\\u00a0'", "'a  b'", "''", "NULL"]
    assert page.locator("td.target mark").all_inner_texts() == ["\\u00a0", " ", "NULL"]
    assert page.locator("abbr").get_attribute("title") == "no-break space"
    source, target = (page.locator(f"td.{side}").first.bounding_box() for side in ("source", "target"))
    assert source["y"] == target["y"] and source["x"] < target["x"]


def test_the_last_of_1000_findings_opens_to_its_rows_sql_and_overlap(show):
    page = show(samples.audit_result(findings=[samples.finding(key=str(number)) for number in range(1000)]))
    last = page.locator(".finding").nth(999)
    assert not last.locator("pre").is_visible()
    last.locator("summary").press("Enter")
    assert "'trade'" in last.inner_text() and "UPDATE dim_customer\nSET" in last.inner_text()
    assert "overlap from 2031-02-01 to 2031-02-01 00:00:01" in last.locator("[role=img]").get_attribute("aria-label")
    past, current, damage = (last.locator(f"rect.{name}").bounding_box() for name in ("past", "current", "damage"))
    assert damage["width"] > 100
    assert damage["x"] == pytest.approx(current["x"], abs=2)
    assert damage["x"] + damage["width"] == pytest.approx(past["x"] + past["width"], abs=2)


def test_a_filter_narrows_the_screen_but_not_the_paper(show):
    page = show(samples.reconcile_result())
    page.get_by_label("drifted").check()
    assert page.locator("[data-group]:visible").count() == 1
    page.emulate_media(media="print", color_scheme="dark")
    assert page.locator("[data-group]:visible").count() == 3
    assert page.evaluate("getComputedStyle(document.body).color") == "rgb(23, 28, 38)"


def test_the_sign_off_page_links_to_each_report_worst_first(show):
    page = show(samples.matching(), samples.reconcile_result(), samples.error_result())
    assert page.locator(".results .badge").all_inner_texts() == ["No verdict", "Divergent", "Match"]
    page.locator(".results a").nth(1).click()
    assert page.get_by_text("'PAID'", exact=True).is_visible()
