import re

import numpy as np
import orjson
import polars as pl
import pytest
from playwright.sync_api import expect

from firstlight import backtest
from firstlight.pages.figures import short_ids
from tests.backtest.logs import skilled_log, without_skill
from tests.browser import browser, page  # noqa: F401

# ruff: noqa: F811

MARKUP = "</script><script>alert(1)</script><b>&amp;%{x}"
# A chart is empty if none of its bars, points or solid lines is off zero.
EMPTY_CHARTS = """() => [...document.querySelectorAll(".chart")].filter((chart) => !chart.data.some((trace) =>
    !["dot", "dash"].includes(trace.line?.dash) && (trace.orientation === "h" ? trace.x : trace.y).some(Boolean)
)).map((chart) => chart.dataset.chart)"""


def rated(log):
    return log.with_columns(rating=np.random.default_rng(0).integers(3, 6, len(log)))


def write_awards(log, path):
    items = log.group_by("item").agg(pl.col("timestamp").min(), size=pl.len())
    items.top_k(60, by=["size", "item"]).drop("size").write_csv(path)
    return path


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """A report with every section, from a log whose ids, columns and name hold markup."""
    folder = tmp_path_factory.mktemp("private")
    log = rated(skilled_log()).with_columns(
        user=pl.format("<script>{}" + MARKUP.replace("{x}", "x"), pl.col("user").str.strip_prefix("user-")),
        item=pl.lit("<img src=x onerror=alert(1)>%{x}") + pl.col("item"),
    )
    log.rename({"user": MARKUP}).write_parquet(folder / "<i>.parquet")
    settings = {"user": MARKUP, "awards": write_awards(log, folder / "awards.csv"), "perceptive_sample": 100}
    settings["query"] = "SELECT * FROM events WHERE item != 'secret-3'"
    tested = backtest(
        folder / "<i>.parquet", folder / "out", ignore_user=["secret-1", "secret-2"], ticks=10, **settings
    )
    return tested, folder / "out" / "report.html"


def show(page, path, unfold=True):
    page.goto(path.as_uri())
    if unfold:
        page.evaluate("document.querySelectorAll('details').forEach((folded) => folded.open = true)")
        expect(page.locator(".chart:not(:has(.trace))")).to_have_count(0, timeout=30_000)


def test_the_answer_comes_first_and_the_papers_figures_are_drawn_when_unfolded(page, hostile):
    tested, path = hostile
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    show(page, path, unfold=False)
    assert page.locator("main .card").first.locator(".headline").inner_text() == tested.findings["headline"]
    answers = page.locator("#verdicts .answer").all_inner_texts()
    assert answers == [verdict["answer"].capitalize() for verdict in tested.verdicts.values()]
    assert "Growth evidence" in page.locator("figure:has([data-chart=leaders]) .legend").inner_text()
    expect(page.locator("[data-chart=zipf]")).to_be_hidden()
    page.locator("#paper summary").click()
    expect(page.locator("#paper .chart:has(.trace)")).to_have_count(8, timeout=30_000)
    assert "Luck and timing together" in page.locator("figure:has([data-chart=zipf])").inner_text()
    assert page.locator(".modebar").count() == 0
    assert requests == [path.as_uri()]


def test_markup_in_ids_is_shown_as_text(page, hostile):
    tested, path = hostile
    show(page, path)
    assert page.locator("h1").inner_text() == "Backtest of <i>.parquet"
    assert page.locator("#paper figcaption .id").inner_text() == tested.findings["leading_user"]["user"]["user"]
    assert page.locator("#best-picks .id").first.inner_text() == tested.findings["picks"]["best"][0]["item"]
    assert MARKUP in page.locator("#settings").inner_text()
    labels = page.locator("[data-chart=leaders] .ytick text").all_text_contents()
    assert len(set(labels)) == len(tested.findings["leaders"]["users"])

    page.evaluate("Plotly.Fx.hover(document.querySelector('[data-chart=user]'), [{curveNumber: 2, pointNumber: 0}])")
    assert page.locator(".hovertext").text_content().startswith("<img src=x onerror=alert(1)>%{x}item-")
    assert page.locator("main img, main script").count() == 0
    assert page.evaluate(EMPTY_CHARTS) == []


def test_the_report_fits_a_phone_and_follows_a_change_to_dark(page, hostile):
    page.set_viewport_size({"width": 360, "height": 800})
    show(page, hostile[1])
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator(".scroll").evaluate_all("(all) => all.filter((x) => x.scrollWidth > x.clientWidth).length") == 0
    tick = page.locator(".xtick text").first
    light = tick.evaluate("(element) => getComputedStyle(element).fill")
    page.emulate_media(color_scheme="dark")
    expect(tick).not_to_have_css("fill", light, timeout=30_000)


def test_a_print_keeps_its_keys_and_its_charts_within_their_cards(page, hostile):
    show(page, hostile[1])
    # Paper is narrower than the screen, and Plotly is not told.
    page.emulate_media(media="print")
    page.add_style_tag(content="main { width: 400px }")
    keys = page.locator(".legend li").evaluate_all(
        "(all) => all.map((key) => getComputedStyle(key, '::before')).map((x) => [x.borderTopWidth, x.borderTopColor])"
    )
    assert len(keys) > 30
    assert all(width != "0px" and color != "rgba(0, 0, 0, 0)" for width, color in keys)
    outside = """(all) => all.filter((plot) =>
        plot.getBoundingClientRect().right > plot.closest(".card").getBoundingClientRect().right).length"""
    assert page.locator(".chart .xlines-above").evaluate_all(outside) == 0


def test_without_scripts_the_answers_stand_and_each_chart_is_a_sentence(browser, hostile):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        show(page, hostile[1], unfold=False)
        expect(page.locator(".chart:visible")).to_have_count(0)
        expect(page.locator("figure:has([data-chart=leaders]) .empty")).to_be_visible()
        expect(page.locator("#sent-picks table")).to_be_visible()


def test_neither_file_tells_of_folders_or_ignored_ids(hostile):
    tested, path = hostile
    for text in (path.read_text(), path.with_name("backtest.json").read_text()):
        assert path.parent.parent.name not in text
        assert "secret-" not in text
    assert tested.findings["summary"]["settings"].items() >= {"awards": "awards.csv", "ignore_user": "2 ids"}.items()


@pytest.mark.parametrize(
    ("rows", "skill", "awards"),
    [
        (1, True, False),
        (1, True, True),
        (50, True, True),
        (1000, True, False),
        (6000, False, True),
        (None, False, False),
    ],
)
def test_no_log_shows_a_tag_an_empty_chart_or_a_wrong_plural(page, tmp_path, rows, skill, awards):
    log = rated(skilled_log() if skill else without_skill(skilled_log(), 0))[:rows]
    settings = {"awards": write_awards(log, tmp_path / "awards.csv"), "perceptive_sample": 100} if awards else {}
    backtest(log, tmp_path / "out", ticks=4, **settings)
    show(page, tmp_path / "out" / "report.html")
    text = page.locator("main").inner_text()
    assert not re.findall(r"</?\w+>|&\w+;|\b(?:nan|None|inf)\b|(?<![\d.,])1 (?:user|link|item|pick|discoverie)s", text)
    assert page.evaluate(EMPTY_CHARTS) == []


def test_plain_steps_are_not_shown_as_dates(page, tmp_path):
    log = skilled_log().with_columns((pl.col("timestamp") - pl.col("timestamp").min()) // 3600)
    backtest(log, tmp_path, time_unit="h", shuffles=0, ticks=10)
    show(page, tmp_path / "report.html")
    assert page.locator("#verdicts .lede").inner_text().startswith("Step 0 to step 2,999")
    assert "1970" not in page.locator("main").inner_text()
    assert b"1970-" not in orjson.dumps(page.evaluate("charts"))


@pytest.mark.parametrize(
    "ids",
    [
        [f"customer-account-{number}" for number in range(12)],
        [f"https://example.org/{number}/profile/overview" for number in range(12)],
        [f"{first}{'x' * 30}{second}{'y' * 30}" for first in "ab" for second in "cd"],
    ],
)
def test_long_ids_can_be_told_apart(ids):
    labels = short_ids(ids, 18)
    assert len(set(labels)) == len(ids)
    assert max(map(len, labels)) <= len("(12) ") + 18


def test_the_perceptive_evaluation_is_a_list_of_rows(hostile):
    rows = hostile[0].findings["perceptive"]
    assert {row["protocol"] for row in rows} == {"split", "over_time"}
    assert all(row.keys() >= {"model", "default", "features", "q", "precision", "recall", "f"} for row in rows)
