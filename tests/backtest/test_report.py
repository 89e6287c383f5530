import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from firstlight import backtest
from tests.backtest.logs import skilled_log
from tests.browser import browser, page  # noqa: F401

# ruff: noqa: F811

MARKUP = "</script><script>alert(1)</script><b>&amp;%{x}"


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """A report with every section, from a log whose ids, columns and name hold markup."""
    folder = tmp_path_factory.mktemp("report")
    log = skilled_log().with_columns(
        user=pl.format("<script>{}" + MARKUP.replace("{x}", "x"), pl.col("user").str.strip_prefix("user-")),
        item=pl.lit("<img src=x onerror=alert(1)>%{x}") + pl.col("item"),
    )
    log = log.with_columns(rating=np.random.default_rng(0).integers(3, 6, len(log)))
    log.rename({"user": MARKUP}).write_parquet(folder / "<i>.parquet")
    log.group_by("item").agg(pl.col("timestamp").min(), size=pl.len()).top_k(60, by=["size", "item"]).drop(
        "size"
    ).write_csv(folder / "awards.csv")
    settings = {"user": MARKUP, "awards": folder / "awards.csv", "perceptive_sample": 100, "shuffles": 1, "ticks": 10}
    return backtest(folder / "<i>.parquet", folder / "out", **settings), (folder / "out" / "report.html").as_uri()


def show(page, address):
    page.goto(address)
    expect(page.locator(".chart:not(:has(.trace))")).to_have_count(0)


def test_every_chart_is_drawn_with_no_request(page, hostile):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    show(page, hostile[1])
    assert page.locator(".chart").count() == 22
    assert page.locator(".modebar").count() == 0
    assert requests == [hostile[1]]
    assert page.locator(".answer").all_inner_texts() == [v["answer"].capitalize() for v in hostile[0].verdicts.values()]


def test_markup_in_ids_is_shown_as_text(page, hostile):
    tested, address = hostile
    show(page, address)
    leader = tested.findings["leading_user"]["user"]["user"]
    assert page.locator("h1").inner_text() == "Backtest of <i>.parquet"
    assert page.locator("figcaption .id").inner_text() == leader
    assert MARKUP in page.locator("#settings").inner_text()
    labels = page.locator("[data-chart=leaders] .ytick text").all_text_contents()
    assert len(set(labels)) == len(tested.findings["leaders"])

    page.evaluate("Plotly.Fx.hover(document.querySelector('[data-chart=user]'), [{curveNumber: 2, pointNumber: 0}])")
    assert page.locator(".hovertext").text_content().startswith("<img src=x onerror=alert(1)>%{x}item-")
    assert page.locator("main img, main script").count() == 0


def test_the_report_fits_a_phone_and_follows_a_change_to_dark(page, hostile):
    page.set_viewport_size({"width": 360, "height": 800})
    show(page, hostile[1])
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    tick = page.locator(".xtick text").first
    light = tick.evaluate("(element) => getComputedStyle(element).fill")
    page.emulate_media(color_scheme="dark")
    expect(tick).not_to_have_css("fill", light, timeout=30_000)


def test_the_perceptive_evaluation_is_a_list_of_rows(hostile):
    rows = hostile[0].findings["perceptive"]
    assert {row["protocol"] for row in rows} == {"split", "over_time"}
    assert all(row.keys() >= {"model", "default", "features", "q", "precision", "recall", "f"} for row in rows)
