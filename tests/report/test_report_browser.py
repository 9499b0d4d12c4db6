"""The report in real Chromium."""

import os
import shutil

import polars as pl
import pytest

from mr_tbp.report.page import page
from tests.folders import fitted, saved, with_properties
from tests.label_crowds import label_crowd
from tests.support import crowd

MARKUP = """'"></title></svg><img src=x><b id=stray>&lt;"""


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        (pytest.fail if os.environ.get("MR_TBP_REQUIRE_BROWSER") else pytest.skip)("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


def opened(browser, results, width=1280):
    """The tab, once it is known to have asked for nothing and complained of nothing."""
    address = saved(results.path / "report.html", page(results)).as_uri()
    tab, events = browser.new_page(viewport={"width": width, "height": 800}, offline=True), []
    tab.on("request", lambda request: events.append(request.url))
    tab.on("console", lambda message: events.append(message.text))
    tab.goto(address)
    assert events == [address]
    return tab


@pytest.mark.parametrize("width", [1280, 390])
def test_a_reader_finds_the_way(browser, tmp_path, width):
    claims = crowd(tasks=500, workers=40)[0]
    results = fitted(claims, tmp_path, "tbp")
    tab = opened(browser, results, width)
    assert tab.locator("nav a").count() == 4
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert tab.locator("#workers circle").count() == tab.locator("#workers .whisker").count() == 40
    tab.locator("nav a", has_text="Which tasks need more labels?").click()
    assert abs(tab.locator("#tasks").bounding_box()["y"]) < 2
    row = tab.locator("#tasks tbody tr").first
    task = results.tasks.sort("sd").last().collect()["task"].item()
    assert row.locator("td").first.inner_text() == task
    assert not row.locator("details p").is_visible()
    row.locator("summary").click()
    given = {f"{worker}: {label}" for _, worker, label in claims.filter(task=task).rows()}
    assert set(row.locator("details p").inner_text().split(", ")) == given


@pytest.mark.parametrize("model", ["tbp", "consensus", "crh"])
def test_ids_and_labels_stay_text(browser, tmp_path, model):
    labels = label_crowd(80)[0].with_columns(pl.col("label") + MARKUP)
    numbers = crowd(tasks=80, workers=20)[0].cast(pl.String)
    claims = {"tbp": numbers, "consensus": labels, "crh": with_properties(**{MARKUP: numbers, "b": labels})}
    marked = claims[model].with_columns(pl.col("task", "worker") + MARKUP)
    tab = opened(browser, fitted(marked, tmp_path / "<b id=stray>", model))
    assert tab.locator("img, b, script").count() == 0
    assert tab.title() == "Report on <b id=stray>"
    for section in "#tasks", "#workers":
        assert MARKUP in tab.locator(section).inner_text()
