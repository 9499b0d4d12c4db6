"""The report in real Chromium."""

import os
import shutil

import polars as pl
import pytest

from mr_tbp.report.page import page
from tests.folders import fitted, saved, with_properties
from tests.label_crowds import label_crowd
from tests.support import crowd

MARKUP = """'"></title></svg><img src=x><b id=stray>&lt</script>"""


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


def found(tab):
    """The rows that the search shows."""
    return [tuple(row.split("\t")) for row in tab.locator(".found tr").all_inner_texts()[1:]]


@pytest.mark.parametrize("width", [1280, 390])
def test_a_reader_finds_the_way(browser, tmp_path, width):
    claims = crowd(tasks=500, workers=40)[0]
    results = fitted(claims, tmp_path, "tbp")
    tab = opened(browser, results, width)
    assert tab.locator("nav a").count() == 4
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert tab.locator("#workers circle").count() == 40
    tab.locator("nav a", has_text="Which tasks need more labels?").click()
    assert abs(tab.locator("#tasks").bounding_box()["y"]) < 2
    row = tab.locator("#tasks tbody tr").first
    task = results.tasks.sort("sd").last().collect()["task"].item()
    assert row.locator("td").first.inner_text() == task
    row.locator(".id").click()
    assert set(found(tab)) == {(worker, str(label)) for _, worker, label in claims.filter(task=task).rows()}


@pytest.mark.parametrize("model", ["tbp", "consensus", "crh"])
def test_ids_and_labels_stay_text(browser, tmp_path, model):
    labels = label_crowd(80)[0].with_columns(pl.col("label") + MARKUP)
    numbers = crowd(tasks=80, workers=20)[0].cast(pl.String)
    claims = {"tbp": numbers, "consensus": labels, "crh": with_properties(**{MARKUP: numbers, "b": labels})}
    marked = claims[model].with_columns(pl.col("task", "worker") + MARKUP)
    tab = opened(browser, fitted(marked, tmp_path / "<b id=stray>", model))
    assert tab.locator("img, b").count() == 0
    assert tab.title() == "Report on <b id=stray>"
    for section in "#tasks", "#workers":
        assert MARKUP in tab.locator(section).inner_text()
    tab.locator("#tasks .id").first.click()
    assert all(worker.endswith(MARKUP) for worker, _ in found(tab)) and found(tab)
    assert tab.locator("img, b").count() == 0


def test_any_worker_can_be_found_with_their_claims(browser, tmp_path):
    ids = f"https://example.org/{'x' * 60}/", f"/{'y' * 60} שלום 👩\u200d🔬"
    claims = label_crowd(300, 60)[0].with_columns(worker=ids[0] + pl.col("worker") + ids[1])
    results = fitted(claims, tmp_path, "consensus")
    answers = dict(results.tasks.select("task", "truth").collect().rows())
    tab = opened(browser, results)
    for worker in claims["worker"].unique().sort()[::20]:
        tab.fill("#lookup input", worker)
        own = {(task, label, answers[task]) for task, _, label in claims.filter(worker=worker).rows()}
        assert tab.locator(".found h3 .id").inner_text() == worker
        assert set(found(tab)) == own
        differs = [label != answer for _, label, answer in found(tab)]
        assert differs == sorted(differs, reverse=True)


@pytest.mark.parametrize(("media", "width"), [("screen", 390), ("print", 720)])
@pytest.mark.parametrize("model", ["tbp", "consensus"])
def test_nothing_is_cut_off_or_tiny(browser, tmp_path, model, media, width):
    claims, truths = (crowd(tasks=300, workers=20) if model == "tbp" else label_crowd(300))[:2]
    lazy = pl.when(worker="w7").then(pl.col("label").first()).otherwise("label")
    claims = claims.with_columns(label=lazy, worker=pl.col("worker") + "_long" * 20)
    tab = opened(browser, fitted(claims, tmp_path, model, gold=truths["task", "truth"].head(40)), width)
    tab.emulate_media(media=media)
    assert "constant:" in tab.locator("#workers").inner_text()
    right = "all => Math.max(...all.map(each => each.getBoundingClientRect().right))"
    assert tab.locator("main *").evaluate_all(right) <= width
    height = "all => Math.min(...all.map(each => each.getBoundingClientRect().height))"
    assert tab.locator("svg text:not(:empty)").evaluate_all(height) >= 12
    assert tab.locator(".bars i").first.evaluate("bar => getComputedStyle(bar).printColorAdjust") == (
        "exact" if media == "print" else "economy"
    )
