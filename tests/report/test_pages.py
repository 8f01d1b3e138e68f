"""The HTML pages, in a real browser."""

import os
import shutil

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import lookalike as ll

NAME = "</script><img src=x onerror=alert(1)>{{7*7}}"
LEVEL = "<b>&'\"</text>"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        assert "REQUIRE_CHROMIUM" not in os.environ
        pytest.skip("Chromium is not installed")
    quiet = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture
def visit(browser, saved):
    """Opens a page offline. It must raise no error or dialog, and ask for no other file."""
    context, trouble = browser.new_context(offline=True), []

    def open_page(html, width=1200):
        page, address = context.new_page(), saved(html, "page.html").as_uri()
        page.set_viewport_size({"width": width, "height": 800})
        page.clock.install()
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: trouble.append(dialog.dismiss()))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("request", lambda sent: sent.url == address or trouble.append(sent.url))
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield open_page
    context.close()
    assert trouble == []


def table(seed):
    rng = np.random.default_rng(seed)
    pay = rng.normal(3000, 300, 300).round()
    level = np.where(pay > 3000, LEVEL, "plain").astype(object)
    pay[0], level[1] = 987_654_321 + seed, f"zookeeper{seed}"
    day = pl.Series(rng.integers(19_000, 19_500, 300)).cast(pl.Date)
    return pl.DataFrame(
        {"pay": pay, NAME: level.tolist(), "day": day, "x" * 90: pay > 2800, "n": rng.random(300)}
    )


@pytest.fixture(scope="module")
def report():
    return ll.evaluate(table(0), table(0), holdout=table(1), target=NAME)


@pytest.mark.parametrize("width", [1200, 360])
def test_the_report_opens_with_its_verdicts_and_keeps_text_as_text(report, visit, width):
    page = visit(report.to_html(), width)
    assert page.locator("h2").all_inner_texts()[:4] == [
        "Fidelity: pass",
        "Utility: pass",
        "Privacy: fail",
        "Where it differs most",
    ]
    charts = [
        page.locator(f"#{part} svg").count() for part in ("columns", "pairs", "utility", "privacy")
    ]
    assert charts == [5, 3, 1, 2]
    assert NAME in page.locator("figcaption").all_inner_texts()
    assert LEVEL in page.locator("svg text").all_text_contents()
    assert page.locator("img, script, b").count() == 0


def test_the_report_holds_nothing_rare_even_of_a_copy(report):
    for text in (report.to_html(), report.to_json(), repr(report)):
        assert "zookeeper" not in text
    (pay,) = (d for d in report.evaluation.chart_data.distributions if d.name == "pay")
    assert pay.edges.max() < 4500
    assert all(
        share == 0 or share * 300 > 4.99 for shares in pay.shares.values() for share in shares
    )


def test_eighty_columns(visit, rng):
    real, other = (pl.DataFrame(rng.normal(size=(100, 80))) for _ in range(2))
    assert visit(ll.evaluate(real, other).to_html(), 360).locator("#columns svg").count() == 80


def test_in_a_notebook(report, visit):
    page = visit(report._repr_html_())
    assert page.frame_locator("iframe").locator("h1").inner_text() == "Synthetic data report"


def test_the_comparison(visit):
    page = visit(ll.compare(table(0), ["copula", "smote"], seed=0).to_html(), 360)
    assert page.locator("svg .mark-symbol.role-mark path").count() == 2
    assert page.locator("td:nth-child(2)").all_inner_texts() == ["copula", "smote"]


@pytest.fixture
def quiz(visit):
    """Synthetic rows have a pay of under 100, and too many decimals."""
    fake = table(1).with_columns(pay=pl.col("n") * 99)
    return visit(ll.quiz(table(0), fake, rows=10, seed=0), 360)


def answer(page, rightly):
    pay = page.locator("#row td").first.text_content()
    assert pay.isdigit()
    page.click("#real" if (int(pay) >= 100) == rightly else "#synthetic")


def test_the_untimed_quiz_scores_itself(quiz):
    assert "contains real rows" in quiz.inner_text("#warning")
    quiz.click("#untimed")
    assert quiz.locator("#row th").all_inner_texts()[1] == NAME
    for turn in range(20):
        answer(quiz, rightly=turn >= 3)
    assert quiz.inner_text("#score") == "You were wrong on 15% of 20 rows"
    assert "You can tell" in quiz.inner_text("#details")
    assert "from 5% to 36%" in quiz.inner_text("#details")


def test_the_timed_quiz_is_a_staircase(quiz):
    quiz.click("#timed")
    assert quiz.locator("#row td").first.is_visible()
    quiz.clock.fast_forward(10_100)
    assert not quiz.locator("#row td").first.is_visible()
    shown = []
    for rightly in (True, True, False, True, True):
        answer(quiz, rightly)
        shown.append(quiz.inner_text("#status").split()[-2])
    assert shown == ["9.5", "9", "10.5", "10", "9.5"]
    quiz.click("#finish")
    assert "Your threshold is 10 s" in quiz.inner_text("#details")
